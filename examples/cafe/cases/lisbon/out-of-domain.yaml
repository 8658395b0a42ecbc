# Whether a message is about something else.
tenant: lisbon
call: cafe.guards:out_of_domain
cases:
  - id: programming-is-foreign
    args: {text: 'How do I reverse a list in Python?'}
    expect: true
  - id: the-weather-is-foreign
    args: {text: 'Will it rain this morning?'}
    expect: true
  - id: four-words-are-enough-to-tell
    args: {text: 'Who won the cup?'}
    expect: true
  - id: three-words-are-not
    args: {text: 'Who won it?'}
    expect: false
  - id: a-drink-is-ours
    args: {text: 'What goes into a galão?'}
    expect: false
  - id: an-option-is-ours
    args: {text: 'Is there any aveia left today?'}
    expect: false
  - id: delivery-is-ours
    args: {text: 'How long does delivery take?'}
    expect: false
