# How many drinks a clause asks for.
call: cafe.ordering:quantity
cases:
  - id: one-unless-stated
    args: {clause: a latte}
    expect: 1
  - id: the-word-one
    args: {clause: one mocha}
    expect: 1
  - id: the-word-two
    args: {clause: Two lattes}
    expect: 2
  - id: the-word-three
    args: {clause: three cortados}
    expect: 3
  - id: the-last-number-word
    args: {clause: twelve espressos}
    expect: 12
  - id: a-figure
    args: {clause: 4 mochas}
    expect: 4
  - id: zero-is-kept-for-constraints
    args: {clause: 0 lattes}
    expect: 0
  - id: three-digits-are-a-quantity
    args: {clause: 100 lattes}
    expect: 100
  - id: four-digits-are-not
    args: {clause: a latte for room 1204}
    expect: 1
  - id: a-couple
    args: {clause: a couple of mochas}
    expect: 2
  - id: two-percent-is-a-milk
    args: {clause: a 2% latte}
    expect: 1
  - id: shots-are-not-drinks
    args: {clause: a latte with two extra shots}
    expect: 1
  - id: pumps-are-not-drinks
    args: {clause: 3 pumps of vanilla in two lattes}
    expect: 2
  - id: ounces-are-not-drinks
    args: {clause: a 16 oz mocha}
    expect: 1
  - id: the-first-number-counts
    args: {clause: 1 of two lattes}
    expect: 1
