# Chart values that offer Sluice to Contour. An HTTPProxy must then name it.
gateway:
  type: contour
  namespace: projectcontour
