from pathlib import Path
from typing import Annotated

from typer import Option

from twlive.cli.options import Endpoints, Key, ServerKey, connections
from twlive.errors import UserError
from twlive.support.extras import require
from twlive.support.signals import stop_on_signals


def command(
    broker: Annotated[
        str,
        Option(metavar="HOST:PORT", help="If left out, the port is 8883, or 1883 without TLS."),
    ],
    endpoints: Endpoints = None,
    ids: Annotated[
        list[str] | None,
        Option(
            "--id",
            metavar="ID",
            help="What to call the sensor in topics, once for each endpoint. "
            "The default is made from this machine's id and the endpoint.",
        ),
    ] = None,
    username: Annotated[str | None, Option(metavar="NAME", help="The user at the broker.")] = None,
    password_file: Annotated[
        Path | None,
        Option(metavar="FILE", help="Holds the password. Or set TWLIVE_MQTT_PASSWORD."),
    ] = None,
    tls: Annotated[
        bool | None,
        Option(
            "--tls/--no-tls",
            help="Encrypt, and check the broker's certificate. [default: unless on loopback]",
        ),
    ] = None,
    ca_file: Annotated[
        Path | None,
        Option(metavar="FILE", help="Use TLS, and trust this authority alone."),
    ] = None,
    client_cert: Annotated[
        Path | None,
        Option(metavar="FILE", help="Use TLS, and log in with this certificate and key."),
    ] = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Tell Home Assistant who is there, through an MQTT broker.

    It announces occupancy, a count, activity, posture and a breathing rate, for the room and for
    each zone. They go unavailable when the sensor, its daemon or this bridge is lost. No image is
    sent.
    """
    require("mqtt", "`twlive mqtt`")

    stop = stop_on_signals()
    from twlive.mqtt.bridge import bridge
    from twlive.mqtt.broker import Broker, parse_address, read_password, tls_context
    from twlive.mqtt.discovery import checked_id, default_id
    from twlive.stream import Subscriber, TracksMessage

    if tls is False and (ca_file or client_cert):
        raise UserError("--ca-file and --client-cert are for TLS. Leave them out, or --no-tls.")
    host, port, tls = parse_address(broker, True if ca_file or client_cert else tls)
    context = tls_context(ca_file, client_cert) if tls else None
    password = read_password(password_file)
    if password is not None and not username:
        raise UserError("there is a password but no user. Give --username too.")
    endpoints, keys = connections(endpoints, key, server_key)
    if ids and not len(ids) == len(set(ids)) == len(endpoints):
        raise UserError("give a different --id for each --endpoint, or none.")
    ids = [*map(checked_id, ids or map(default_id, endpoints))]
    id_of = dict(zip(endpoints, ids, strict=True))
    with Subscriber[TracksMessage](*endpoints, topics="tracks", keys=keys) as subscriber:
        bridge(subscriber, id_of, Broker(host, port, username, password, context), stop)
