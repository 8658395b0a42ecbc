from layerwatch_detectors.gate.replay.worker import main

main()
