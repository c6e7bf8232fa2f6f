blueprint:
  name: "twlive: someone is on the floor"
  description: >-
    Acts when someone has been on the floor for a minute. twlive is no medical or safety device:
    it can miss someone, so do not rest anyone's care on it.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    on_floor:
      name: Sensor
      description: The "On the floor" entity of a room or a zone.
      selector:
        entity:
          filter:
            integration: mqtt
            domain: binary_sensor
    duration:
      name: For how long
      default:
        minutes: 1
      selector:
        duration:
    actions:
      name: What to do
      description: For example, send a notification.
      selector:
        action:

triggers:
  - trigger: state
    entity_id: !input on_floor
    to: "on"
    for: !input duration
actions: !input actions
