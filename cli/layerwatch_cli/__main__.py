from layerwatch_cli.main import main

raise SystemExit(main())
