-- Hitachi's CQL: each site's latest temperature with its latest humidity, whenever either changes.
-- weir run cql-latest-join.sql --input temperatures=data/temperature.csv --input humidities=data/humidity.csv
REGISTER STREAM temperatures (observation_time TIME, id INTEGER, temperature INTEGER);
REGISTER STREAM humidities (observation_time TIME, id INTEGER, humidity INTEGER);

REGISTER QUERY climate ISTREAM (
  SELECT temperatures.id, temperatures.observation_time AS temperature_time, temperatures.temperature,
         humidities.observation_time AS humidity_time, humidities.humidity
  FROM temperatures[PARTITION BY id ROWS 1], humidities[PARTITION BY id ROWS 1]
  WHERE temperatures.id = humidities.id);
