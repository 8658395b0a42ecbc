# The catalogue's names for what a message mentions.
tenant: lisbon
call: cafe.language:resolve
cases:
  - id: a-drink-by-its-name
    args: {text: 'A latte, please'}
    expect: {drinks: [latte], sizes: [], options: []}
  - id: bica-is-an-espresso
    args: {text: Uma bica}
    expect: {drinks: [espresso], sizes: [], options: []}
  - id: galao-is-a-latte
    args: {text: Um galão}
    expect: {drinks: [latte], sizes: [], options: []}
  - id: an-alias-of-three-words
    args: {text: meia de leite}
    expect: {drinks: [latte], sizes: [], options: []}
  - id: grande-is-large
    args: {text: a grande mocha}
    expect: {drinks: [mocha], sizes: [large], options: []}
  - id: the-longest-phrase-wins
    args: {text: a chai latte}
    expect: {drinks: [chai latte], sizes: [], options: []}
  - id: hot-chocolate-is-not-a-syrup
    args: {text: a hot chocolate}
    expect: {drinks: [hot chocolate], sizes: [], options: []}
  - id: a-plural
    args: {text: two mochas}
    expect: {drinks: [mocha], sizes: [], options: []}
  - id: two-percent-is-semi-skimmed
    args: {text: with 2% milk}
    expect: {drinks: [], sizes: [], options: [semi-skimmed milk]}
  - id: options-in-the-order-said
    args: {text: 'iced, oat, vanilla'}
    expect: {drinks: [], sizes: [], options: [iced, oat milk, vanilla]}
  - id: a-refused-option-is-left-out
    args: {text: 'a latte, no ice'}
    expect: {drinks: [latte], sizes: [], options: []}
  - id: a-repeat-counts-once
    args: {text: 'a latte, yes, a galão'}
    expect: {drinks: [latte], sizes: [], options: []}
  - id: part-of-a-word-is-no-mention
    args: {text: a nice boat}
    expect: {drinks: [], sizes: [], options: []}
  - id: another-tenants-drink-is-unknown
    args: {text: a flat white}
    expect: {drinks: [], sizes: [], options: []}
