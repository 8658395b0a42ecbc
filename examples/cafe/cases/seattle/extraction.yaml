# A clause as an order line, and changes to a line.
tenant: seattle
call: cafe.ordering:extract
cases:
  - id: a-till-size
    args: {clause: a venti latte}
    expect: {$type: 'cafe.ordering:Line', drink: latte, size: large}
  - id: the-only-size-by-default
    args: {clause: a flat white}
    expect: {$type: 'cafe.ordering:Line', drink: flat white, size: small}
  - id: a-milk-is-not-a-quantity
    args: {clause: a 2% mocha}
    expect: {$type: 'cafe.ordering:Line', drink: mocha, options: [2% milk]}
  - id: a-quad-is-shots
    args: {clause: three quad americanos}
    expect:
      $type: cafe.ordering:Line
      drink: americano
      quantity: 3
      options: [quadruple shot]
  - id: an-impossible-size-is-kept-for-constraints
    args: {clause: a venti cortado}
    expect: {$type: 'cafe.ordering:Line', drink: cortado, size: large}
  - id: shots-replace-shots
    call: cafe.ordering:amend
    args:
      line:
        $type: cafe.ordering:Line
        drink: latte
        size: large
        options: [double shot, vanilla]
      text: make it a triple
    expect:
      $type: cafe.ordering:Line
      drink: latte
      size: large
      options: [triple shot, vanilla]
  - id: the-last-size-said-counts
    call: cafe.ordering:amend
    args: {line: {$type: 'cafe.ordering:Line', drink: latte}, text: 'tall, no wait, venti'}
    expect: {$type: 'cafe.ordering:Line', drink: latte, size: large}
