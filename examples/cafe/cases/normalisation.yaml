# Lower-case words, one space apart, with no accents, apostrophes or punctuation.
call: cafe.language:normalise
cases:
  - id: lowers-case
    args: {text: One LATTE}
    expect: one latte
  - id: drops-punctuation
    args: {text: 'Hi, a mocha... please!'}
    expect: hi a mocha please
  - id: strips-accents
    args: {text: Um galão com avelã}
    expect: um galao com avela
  - id: closes-up-an-apostrophe
    args: {text: I'd like two latte's}
    expect: id like two lattes
  - id: closes-up-a-curly-apostrophe
    args: {text: That’s right}
    expect: thats right
  - id: keeps-a-percent-sign
    args: {text: with 2% milk}
    expect: with 2% milk
  - id: splits-at-a-hyphen
    args: {text: non-fat}
    expect: non fat
  - id: squeezes-white-space
    args: {text: "  a \t flat\nwhite "}
    expect: a flat white
  - id: drops-emoji
    args: {text: latte ☕ please}
    expect: latte please
  - id: reads-full-width-letters
    args: {text: ｌａｔｔｅ}
    expect: latte
  - id: leaves-nothing-of-punctuation
    args: {text: '?!'}
    expect: ''
