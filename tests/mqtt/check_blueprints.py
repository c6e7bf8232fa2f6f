"""Runs the blueprints in Home Assistant itself, which checks them against its own schema.

It is no part of the suite. Run it with the Python of an environment that has `homeassistant`.
"""

import asyncio
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

from homeassistant import bootstrap, config_entries, const, core, loader
from homeassistant.setup import async_setup_component
from homeassistant.util.dt import now

BLUEPRINTS = Path(__file__).parents[2] / "docs/blueprints"
WAIT_S = 1.0
CASES = [
    # The blueprint, the hours until night, the entity's states in turn, and whether it must act
    ("on-the-floor", None, ["off", "on"], True),
    ("on-the-floor", None, ["unknown", "on"], True),
    ("on-the-floor", None, ["off", "on", "off"], False),
    ("out-of-bed", -1, ["on", "off"], True),
    ("out-of-bed", -1, ["on", "off", "unavailable"], True),
    ("out-of-bed", -1, ["on", "off", "on"], False),
    ("out-of-bed", -1, ["unknown", "off"], False),
    ("out-of-bed", 1, ["on", "off"], False),
]


def automation(number, name, hours):
    entity = f"binary_sensor.case_{number}"
    inputs = {"duration": {"seconds": WAIT_S}, "actions": [{"event": f"case_{number}"}]}
    if hours is None:
        inputs["on_floor"] = entity
    else:
        begins, ends = (f"{now() + timedelta(hours=each):%H:%M:%S}" for each in (hours, hours + 2))
        inputs |= {"bed": entity, "night_begins": begins, "night_ends": ends}
    return {"use_blueprint": {"path": f"{name}.yaml", "input": inputs}}


async def main(folder):
    shutil.copytree(BLUEPRINTS, Path(folder, "blueprints/automation"))
    hass, acted = core.HomeAssistant(folder), []
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    config = {"automation": [automation(n, *case[:2]) for n, case in enumerate(CASES)]}
    assert await async_setup_component(hass, "automation", config)
    await hass.async_start()
    assert [state.state for state in hass.states.async_all("automation")] == ["on"] * len(CASES)
    for number, (_, _, states, _) in enumerate(CASES):
        hass.bus.async_listen(f"case_{number}", lambda event: acted.append(event.event_type))
        for state in states:
            hass.states.async_set(f"binary_sensor.case_{number}", state)
            await asyncio.sleep(WAIT_S / 10)
    await asyncio.sleep(2 * WAIT_S)  # some must not act, so there is no event to wait for
    await hass.async_stop()
    assert acted == [f"case_{number}" for number, case in enumerate(CASES) if case[-1]], acted
    print(f"{len(CASES)} cases are right in Home Assistant {const.__version__}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(name))
