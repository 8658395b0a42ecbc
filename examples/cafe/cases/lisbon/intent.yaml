# What the customer wants done with the order.
tenant: lisbon
call: cafe.language:intent
cases:
  - id: a-drink-is-added
    args: {text: I'd like a cappuccino}
    expect: add
  - id: an-alias-is-added
    args: {text: Uma bica}
    expect: add
  - id: instead-replaces
    args: {text: A mocha instead}
    expect: replace
  - id: an-option-alone-amends
    args: {text: Make it decaf}
    expect: amend
  - id: a-size-alone-amends
    args: {text: 'Pequeno, please'}
    expect: amend
  - id: cancel-removes
    args: {text: Cancel the latte}
    expect: remove
  - id: a-question-about-a-drink-orders-nothing
    args: {text: 'What is in a mocha?'}
    expect: ask
  - id: yes-confirms
    args: {text: 'Yes, that''s right'}
    expect: confirm
  - id: no-rejects
    args: {text: 'No'}
    expect: reject
  - id: hello-greets
    args: {text: Olá}
    expect: greet
  - id: a-foreign-dish-is-unknown
    args: {text: I want a steak}
    expect: unknown
