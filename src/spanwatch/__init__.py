"""An open pipeline for the sensor data of overhead power lines."""
