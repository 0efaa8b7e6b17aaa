"""Finding bursts in time and frequency: spectra, their floor and peaks, and the components that those make."""
