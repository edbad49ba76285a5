"""What the detectors and models see: amplitude rows, MLTF images, Doppler spectra."""
