"""The wire: messages, the publisher and a typed subscriber. Needs only numpy, pyzmq and msgpack."""

from twlive.result import AZIMUTH_DEG as AZIMUTH_DEG
from twlive.result import ELEVATION_DEG as ELEVATION_DEG
from twlive.result import Target as Target
from twlive.result import Track as Track
from twlive.result import ZoneCount as ZoneCount
from twlive.stream.endpoints import DEFAULT_ENDPOINT as DEFAULT_ENDPOINT
from twlive.stream.keys import ClientKeys as ClientKeys
from twlive.stream.keys import load_client_keys as load_client_keys
from twlive.stream.reader import CleanMessage as CleanMessage
from twlive.stream.reader import FrameMessage as FrameMessage
from twlive.stream.reader import MessageError as MessageError
from twlive.stream.reader import PointsMessage as PointsMessage
from twlive.stream.reader import ProfileMessage as ProfileMessage
from twlive.stream.reader import RawMessage as RawMessage
from twlive.stream.reader import ResultMessage as ResultMessage
from twlive.stream.reader import StagesMessage as StagesMessage
from twlive.stream.reader import StatusMessage as StatusMessage
from twlive.stream.reader import TargetsMessage as TargetsMessage
from twlive.stream.reader import TracksMessage as TracksMessage
from twlive.stream.reader import unpack as unpack
from twlive.stream.subscriber import Sensor as Sensor
from twlive.stream.subscriber import Subscriber as Subscriber
