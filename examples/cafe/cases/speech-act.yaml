# What a sentence does, whatever it is about.
call: cafe.language:speech_act
cases:
  - id: hello-is-a-greeting
    args: {text: Hello there!}
    expect: greeting
  - id: good-morning-is-not-an-affirmation
    args: {text: Good morning.}
    expect: greeting
  - id: how-are-you-is-a-greeting
    args: {text: 'Hi, how are you today?'}
    expect: greeting
  - id: can-i-get-is-a-request
    args: {text: 'Can I get a mocha?'}
    expect: request
  - id: a-greeting-does-not-hide-a-request
    args: {text: 'Hey, I''d like a latte'}
    expect: request
  - id: a-request-beats-a-leading-no
    args: {text: 'No, I''ll have a mocha'}
    expect: request
  - id: what-opens-a-question
    args: {text: what is in a cortado}
    expect: question
  - id: wanting-to-know-is-a-question
    args: {text: I would like to know the price}
    expect: question
  - id: a-question-mark-makes-a-question
    args: {text: 'Is the oat milk good? '}
    expect: question
  - id: yes-affirms
    args: {text: 'Yes'}
    expect: affirmation
  - id: looks-good-affirms
    args: {text: 'Looks good, thanks'}
    expect: affirmation
  - id: what-i-ordered-affirms
    args: {text: That's what I ordered.}
    expect: affirmation
  - id: nothing-more-affirms
    args: {text: 'Nope, that''s all.'}
    expect: affirmation
  - id: no-denies
    args: {text: No.}
    expect: denial
  - id: not-right-denies
    args: {text: That isn't right}
    expect: denial
  - id: not-what-i-ordered-denies
    args: {text: That's not what I ordered}
    expect: denial
  - id: thanks-alone-thanks
    args: {text: Thank you}
    expect: thanks
  - id: a-bare-noun-is-a-statement
    args: {text: two lattes}
    expect: statement
