-- The stretches in which a room is lit but not booked: a left anti-semi-join.
CREATE STREAM bookings FROM 'data/bookings.csv' EVENT TIME starts UNTIL ends;
CREATE STREAM lights FROM 'data/lights.csv' EVENT TIME starts UNTIL ends;

SELECT room, watts FROM lights AS l
WHERE NOT EXISTS (SELECT * FROM bookings AS b WHERE b.room = l.room);
