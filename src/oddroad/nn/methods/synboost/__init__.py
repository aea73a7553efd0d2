"""SynBoost (Di Biase et al., CVPR 2021) and its baseline, Image Resynthesis (Lis et al., ICCV 2019)."""
