"""Quality control: outliers, sex, and what platforms share."""
