# The catalogue's names for what a message mentions.
tenant: seattle
call: cafe.language:resolve
cases:
  - id: a-drink-of-two-words
    args: {text: a flat white}
    expect: {drinks: [flat white], sizes: [], options: []}
  - id: gibraltar-is-a-cortado
    args: {text: One Gibraltar}
    expect: {drinks: [cortado], sizes: [], options: []}
  - id: a-blend-is-a-black-tea
    args: {text: an Earl Grey}
    expect: {drinks: [black tea], sizes: [], options: []}
  - id: grande-is-medium
    args: {text: a grande mocha}
    expect: {drinks: [mocha], sizes: [medium], options: []}
  - id: venti-is-large
    args: {text: a venti latte}
    expect: {drinks: [latte], sizes: [large], options: []}
  - id: ounces-are-a-size
    args: {text: 12 oz americano}
    expect: {drinks: [americano], sizes: [small], options: []}
  - id: the-longest-phrase-wins
    args: {text: a pumpkin spice latte}
    expect: {drinks: [pumpkin latte], sizes: [], options: []}
  - id: sugar-free-vanilla-is-one-syrup
    args: {text: Sugar-Free Vanilla}
    expect: {drinks: [], sizes: [], options: [sugar-free vanilla]}
  - id: skim-is-non-fat
    args: {text: a skim capp}
    expect: {drinks: [cappuccino], sizes: [], options: [non-fat milk]}
  - id: what-is-replaced-is-left-out
    args: {text: almond instead of regular milk}
    expect: {drinks: [], sizes: [], options: [almond milk]}
  - id: without-refuses
    args: {text: a mocha without caramel}
    expect: {drinks: [mocha], sizes: [], options: []}
  - id: another-tenants-alias-is-unknown
    args: {text: uma bica}
    expect: {drinks: [], sizes: [], options: []}
