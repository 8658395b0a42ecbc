# These methods return nothing, so the cases expect the state afterwards.
call: cafe.ordering:Cart.add
cases:
  - id: the-first-line
    args: {line: {$type: 'cafe.ordering:Line', drink: latte}}
    expect_state: {lines: [{$type: 'cafe.ordering:Line', drink: latte}]}
  - id: another-drink-goes-last
    state: {lines: [{$type: 'cafe.ordering:Line', drink: latte}]}
    args: {line: {$type: 'cafe.ordering:Line', drink: mocha}}
    expect_state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte}
        - {$type: 'cafe.ordering:Line', drink: mocha}
  - id: identical-drinks-join
    state: {lines: [{$type: 'cafe.ordering:Line', drink: latte, quantity: 2}]}
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, quantity: 3}}
    expect_state: {lines: [{$type: 'cafe.ordering:Line', drink: latte, quantity: 5}]}
  - id: a-joined-line-moves-last
    state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte}
        - {$type: 'cafe.ordering:Line', drink: mocha}
    args: {line: {$type: 'cafe.ordering:Line', drink: latte}}
    expect_state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: mocha}
        - {$type: 'cafe.ordering:Line', drink: latte, quantity: 2}
  - id: sizes-stay-apart
    state: {lines: [{$type: 'cafe.ordering:Line', drink: latte}]}
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, size: large}}
    expect_state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte}
        - {$type: 'cafe.ordering:Line', drink: latte, size: large}
  - id: options-stay-apart
    state: {lines: [{$type: 'cafe.ordering:Line', drink: latte}]}
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, options: [decaf]}}
    expect_state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte}
        - {$type: 'cafe.ordering:Line', drink: latte, options: [decaf]}
  - id: removes-the-named-drink
    call: cafe.ordering:Cart.remove
    state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte}
        - {$type: 'cafe.ordering:Line', drink: mocha}
    args: {drinks: [latte]}
    expect_state: {lines: [{$type: 'cafe.ordering:Line', drink: mocha}]}
  - id: removes-every-size-of-it
    call: cafe.ordering:Cart.remove
    state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte}
        - {$type: 'cafe.ordering:Line', drink: latte, size: large}
    args: {drinks: [latte]}
    expect_state: {lines: []}
  - id: an-absent-drink-changes-nothing
    call: cafe.ordering:Cart.remove
    state: {lines: [{$type: 'cafe.ordering:Line', drink: latte}]}
    args: {drinks: [mocha]}
    expect_state: {lines: [{$type: 'cafe.ordering:Line', drink: latte}]}
  - id: no-name-empties-the-cart
    call: cafe.ordering:Cart.remove
    state:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte}
        - {$type: 'cafe.ordering:Line', drink: mocha}
    args: {drinks: []}
    expect_state: {lines: []}
