"""The IBSI's features of regions in three dimensions: `features --set radiomics`."""
