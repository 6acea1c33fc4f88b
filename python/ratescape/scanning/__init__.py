"""A fit for each window, region or group, whatever the evidence at each site."""
