"""DaCUP (Vojíř and Matas, WACV 2023) and its baseline, JSR-Net (Vojíř et al., ICCV 2021)."""
