"""xarray's datasets in netCDF and Zarr. xarray decodes and encodes; here the work is shared out."""
