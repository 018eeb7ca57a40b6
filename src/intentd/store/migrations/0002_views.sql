-- Format 2 changes the views, which every migration makes anew from the log.
SELECT 1;
