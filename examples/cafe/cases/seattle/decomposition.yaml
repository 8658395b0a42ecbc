# A clause for each drink.
tenant: seattle
call: cafe.ordering:decompose
cases:
  - id: plus-splits
    args: {text: A flat white plus a steamer}
    expect: [a flat white, a steamer]
  - id: aliases-split
    args: {text: A nitro and a Gibraltar}
    expect: [a nitro, a gibraltar]
  - id: a-later-sentence-stays-with-its-drink
    args: {text: A mocha. Make it iced.}
    expect: [a mocha make it iced]
  - id: options-stay-with-their-own-drink
    args: {text: 'A latte, decaf, and a mocha, iced'}
    expect: [a latte decaf, a mocha iced]
  - id: one-pump-is-not-one-drink
    args: {text: 'Two lattes, one pump of vanilla'}
    expect: [two lattes one pump of vanilla]
  - id: one-needs-no-comma
    args: {text: 2 mochas one with oat}
    expect: [1 of 2 mochas with oat, 1 of 2 mochas]
