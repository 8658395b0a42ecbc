# What the customer wants done with the order.
tenant: seattle
call: cafe.language:intent
cases:
  - id: a-request-adds
    args: {text: 'Can I get a flat white?'}
    expect: add
  - id: an-alias-is-added
    args: {text: One PSL}
    expect: add
  - id: meant-replaces
    args: {text: 'No, I meant a steamer'}
    expect: replace
  - id: a-size-alone-amends
    args: {text: Make it a venti}
    expect: amend
  - id: take-off-removes
    args: {text: Take off the mocha}
    expect: remove
  - id: the-menu-is-a-question
    args: {text: I want to see the menu}
    expect: ask
  - id: a-vague-order-is-a-question
    args: {text: I need a coffee}
    expect: ask
  - id: looks-good-confirms
    args: {text: Looks good}
    expect: confirm
  - id: thanks-is-small-talk
    args: {text: Thanks}
    expect: greet
