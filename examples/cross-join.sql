-- Every large meeting with every bright light that is on at the same time.
CREATE STREAM bookings FROM 'data/bookings.csv' EVENT TIME starts UNTIL ends;
CREATE STREAM lights FROM 'data/lights.csv' EVENT TIME starts UNTIL ends;

SELECT b.room AS booked, l.room AS lit
FROM bookings AS b, lights AS l
WHERE b.people > 3 AND l.watts > 100;
