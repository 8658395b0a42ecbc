# Whether a message is about something else.
tenant: seattle
call: cafe.guards:out_of_domain
cases:
  - id: sport-is-foreign
    args: {text: 'Who won the World Series?'}
    expect: true
  - id: food-is-foreign
    args: {text: 'Can I get a steak here?'}
    expect: true
  - id: another-tenants-alias-is-foreign
    args: {text: 'What goes into a galão?'}
    expect: true
  - id: an-alias-is-ours
    args: {text: 'What exactly is a Gibraltar?'}
    expect: false
  - id: opening-hours-are-ours
    args: {text: 'When do you close on Sunday?'}
    expect: false
  - id: a-short-reply-is-ours
    args: {text: Go ahead}
    expect: false
