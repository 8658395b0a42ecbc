# A name or a place can be changed; an allergy is never forgotten.
call: cafe.replying:Memory.note
cases:
  - id: a-stated-name
    args: {text: My name is Ana.}
    expect_state: {name: Ana}
  - id: a-drink-for-someone
    args: {text: A mocha for Jean}
    expect_state: {name: Jean}
  - id: a-name-can-change
    state: {name: Ana}
    args: {text: Put it under Rui}
    expect_state: {name: Rui}
  - id: a-milk-is-not-a-name
    args: {text: Swap it for Oat Milk}
    expect_state: {name: null}
  - id: to-go
    args: {text: A latte to go}
    expect_state: {to_go: true}
  - id: for-here-is-a-place
    state: {to_go: true}
    args: {text: Make it for here}
    expect_state: {to_go: false, name: null}
  - id: the-last-place-counts
    args: {text: 'To go. No, for here. Sorry, takeaway'}
    expect_state: {to_go: true}
  - id: an-allergy
    args: {text: I'm allergic to hazelnuts}
    expect_state: {allergies: [nuts]}
  - id: an-intolerance
    args: {text: I am lactose intolerant}
    expect_state: {allergies: [dairy]}
  - id: two-allergies
    args: {text: allergic to soy and gluten}
    expect_state: {allergies: [gluten, soy]}
  - id: allergies-add-up
    state: {allergies: [soy]}
    args: {text: I have a nut allergy}
    expect_state: {allergies: [nuts, soy]}
  - id: a-denied-allergy
    args: {text: I am not allergic to nuts}
    expect_state: {allergies: []}
  - id: an-order-forgets-nothing
    state: {name: Ana, allergies: [nuts], to_go: true}
    args: {text: An almond latte}
    expect_state: {name: Ana, allergies: [nuts], to_go: true}
  - id: nothing-is-known-at-first
    args: {text: A latte}
    expect_state: {name: null, allergies: [], to_go: false}
