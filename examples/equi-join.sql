-- Bookings that overlap a light on their floor; then, with a composite key, a light in their own room.
CREATE STREAM bookings FROM 'data/bookings.csv' EVENT TIME starts UNTIL ends;
CREATE STREAM lights FROM 'data/lights.csv' EVENT TIME starts UNTIL ends;

SELECT b.room AS booked, l.room AS lit FROM bookings AS b JOIN lights AS l ON b.floor = l.floor;

SELECT room, people, watts FROM bookings JOIN lights USING (floor, room);
