blueprint:
  name: "twlive: someone has not come back to bed"
  description: >-
    Acts when someone leaves the bed at night and is not seen in it again in time. It also acts if
    the sensor is lost meanwhile, since nobody then knows. twlive is no medical or safety device:
    it can miss someone, so do not rest anyone's care on it.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    bed:
      name: Bed
      description: The occupancy of the bed's zone. Give that zone `above_floor = true`.
      selector:
        entity:
          filter:
            integration: mqtt
            device_class: occupancy
    duration:
      name: For how long
      default:
        minutes: 15
      selector:
        duration:
    night_begins:
      name: The night begins
      default: "23:00:00"
      selector:
        time:
    night_ends:
      name: The night ends
      default: "06:00:00"
      selector:
        time:
    actions:
      name: What to do
      description: For example, send a notification.
      selector:
        action:

mode: restart
triggers:
  - trigger: state
    entity_id: !input bed
    from: "on"
conditions:
  - condition: time
    after: !input night_begins
    before: !input night_ends
actions:
  - wait_for_trigger:
      - trigger: state
        entity_id: !input bed
        to: "on"
    timeout: !input duration
  - condition: template
    value_template: "{{ wait.trigger is none }}"
  - sequence: !input actions
