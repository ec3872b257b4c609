"""From a molecule to a tested model, by rounds of MD, labelling and training."""
