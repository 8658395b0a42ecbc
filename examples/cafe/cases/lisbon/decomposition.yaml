# A clause for each drink.
tenant: lisbon
call: cafe.ordering:decompose
cases:
  - id: one-drink
    args: {text: A large latte}
    expect: [a large latte]
  - id: two-drinks
    args: {text: A latte and a mocha}
    expect: [a latte, a mocha]
  - id: a-list-of-aliases
    args: {text: 'Uma bica, um galão, um garoto'}
    expect: [uma bica, um galao, um garoto]
  - id: and-between-options-does-not-split
    args: {text: A latte with oat milk and vanilla}
    expect: [a latte with oat milk vanilla]
  - id: a-greeting-is-dropped
    args: {text: 'Hi there, a mocha'}
    expect: [a mocha]
  - id: each-of-two-is-described
    args: {text: 'Two lattes, one iced and the other decaf'}
    expect: [1 of two lattes iced, 1 of two lattes decaf]
  - id: one-of-three-is-described
    args: {text: Three mochas but make one decaf}
    expect: [1 of three mochas decaf, 2 of three mochas]
  - id: no-drink-no-clause
    args: {text: 'Hello, and thanks'}
    expect: []
