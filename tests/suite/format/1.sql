INSERT INTO relino_event (job, id, pass, failure) VALUES
(X'01A2F2E2304F77C1AB42DA7378D08080', X'01A2F2E230597016B17FC72BBF6253D9', 1, '{"cause":"error","messages":["the card was declined"],"advice":"fatal","attempt":1,"node":"node#0f1b2b1d1bb7565f","started_at":1799371239513,"ended_at":1799371239513}'),
(X'01A2F2E2304F77C1AB42DA6E1D5E5228', X'01A2F2E2306175099E66ED9444C427BE', 1, '{"cause":"error","messages":["the bank is away"],"attempt":1,"node":"node#0f1b2b1d1bb7565f","started_at":1799371239512,"ended_at":1799371239521}'),
(X'01A2F2E2304F77C1AB42DA72472F9A76', X'01A2F2E2306471A1B050CB1DBC3065D5', 1, '{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#0f1b2b1d1bb7565f","started_at":1799371239512,"ended_at":1799371239524}');

INSERT INTO relino_gate (name, state) VALUES
('permits:format_single', '{"permits":1,"holders":["01a2f2e2-3045-7164-8732-71f91f29da6e"],"has_line":true}'),
('tail:ledger', '{"count":2}'),
('head:ledger', '');

INSERT INTO relino_history (id, shelf, enqueued_at, started_at, ended_at, keep, pass, status, lane, fault, options, state, args, output) VALUES
(X'01A2F2E23051754BA4D2CECDBD1F2DA6', 2333967378688509869, 1799371239508, NULL, 1799371239513, 3153600000000, 0, 7, 'format_order', NULL, '{"key":"cancelled","keep":3153600000000}', NULL, '{"case":"cancelled"}', NULL),
(X'01A2F2E2304F77C1AB42DA7378D08080', 4482354984353469607, 1799371239504, 1799371239513, 1799371239518, NULL, 1, 6, 'format_order', '	the card was declined', '{"key":"failed","keep":3153600000000}', '{"failures":1,"scheduled_at":1799371239504,"last_error":{"cause":"error","messages":["the card was declined"],"advice":"fatal","attempt":1,"node":"node#0f1b2b1d1bb7565f","started_at":1799371239513,"ended_at":1799371239513}}', '{"case":"failed"}', NULL),
(X'01A2F2E23051754BA4D2CED0AD5CF551', 2705310531018575438, 1799371239508, 1799371239513, 1799371239526, 3153600000000, 1, 5, 'format_order', NULL, '{"key":"succeeded","tags":["vip"],"keep":3153600000000}', '{}', '{"case":"succeeded"}', '"succeeded \\ ''é\""');

INSERT INTO relino_inbox (name, args, job_key, run_at_ms, priority) VALUES
('format_order', '{"case":"mailed"}', 'mailed', NULL, NULL);

INSERT INTO relino_job (id, run_at, enqueued_at, owner, pass, wake_on, saved, wakes, status, cancelled, cleanup, lane, permit, lost_by, options, state, args) VALUES
(X'01A2F2E230457164873271F91F29DA6E', 1799371239496, 1799371239496, 1088511138959152735, 1, NULL, 1, 0, 0, 0, 0, 'format_single', 'permits:format_single', NULL, '{"key":"holding","keep":3153600000000}', '{"scheduled_at":1799371239496}', '{"case":"holding"}'),
(X'01A2F2E2304D760588AD96BB91A6740C', 253402300799999, 1799371239502, NULL, 2, NULL, NULL, 0, 8, 0, 0, 'format_single', NULL, NULL, '{"key":"limited","keep":3153600000000}', '{"scheduled_at":1799371239502}', '{"case":"limited"}'),
(X'01A2F2E2304F77C1AB42DA6D989CE7A9', 1799371239504, 1799371239504, 1088511138959152735, 1, NULL, NULL, 0, 0, 0, 1, 'format_order', NULL, NULL, '{"key":"running","keep":3153600000000}', NULL, '{"case":"running"}'),
(X'01A2F2E2304F77C1AB42DA6E1D5E5228', 1799371244522, 1799371239504, NULL, 2, NULL, NULL, 0, 2, 0, 1, 'format_order', NULL, NULL, '{"key":"retrying","keep":3153600000000}', '{"failures":1,"scheduled_at":1799371239504,"last_error":{"cause":"error","messages":["the bank is away"],"attempt":1,"node":"node#0f1b2b1d1bb7565f","started_at":1799371239512,"ended_at":1799371239521}}', '{"case":"retrying"}'),
(X'01A2F2E2304F77C1AB42DA6F459A5212', 1799371244524, 1799371239504, NULL, 2, NULL, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"sleeping","keep":3153600000000}', '{"scheduled_at":1799371239504,"started_at":1799371239512,"spent":13}', '{"case":"sleeping"}'),
(X'01A2F2E2304F77C1AB42DA709BBB4D80', 253402300799999, 1799371239504, NULL, 2, 2, NULL, 1, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"signalled","keep":3153600000000}', '{"scheduled_at":1799371239504,"started_at":1799371239512,"spent":15}', '{"case":"signalled"}'),
(X'01A2F2E2304F77C1AB42DA71C1BBB90C', 253402300799999, 1799371239504, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"parent","keep":3153600000000}', '{"scheduled_at":1799371239504,"started_at":1799371239512,"spent":20}', '{"case":"parent"}'),
(X'01A2F2E2304F77C1AB42DA72472F9A76', 1799371239525, 1799371239504, 1088511138959152735, 3, NULL, NULL, 0, 4, 0, 1, 'format_order', NULL, NULL, '{"key":"undoing","keep":3153600000000}', '{"failures":1,"forgiven":1,"scheduled_at":1799371239504,"last_error":{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#0f1b2b1d1bb7565f","started_at":1799371239512,"ended_at":1799371239524},"ending":{"failed":{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#0f1b2b1d1bb7565f","started_at":1799371239512,"ended_at":1799371239524}}}', '{"case":"undoing"}'),
(X'01A2F2E23051754BA4D2CECB5D6329AD', 1799371239508, 1799371239508, NULL, 0, NULL, NULL, 0, 0, 0, 0, 'format_order	later	3', NULL, NULL, '{"key":"queued","keep":3153600000000}', NULL, '{"case":"queued"}'),
(X'01A2F2E23051754BA4D2CECCB10FC276', 1799371244509, 1799371239508, NULL, 0, NULL, NULL, 0, 0, 0, 0, 'format_order', NULL, NULL, '{"key":"delayed","keep":3153600000000}', NULL, '{"case":"delayed"}'),
(X'01A2F2E23051754BA4D2CECE07C4A22E', 253402300799999, 1799371239508, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"listening","keep":3153600000000,"position":{"sequence":"ledger","number":1}}', '{"scheduled_at":1799371239508,"started_at":1799371239513,"spent":19}', '{"case":"listening"}'),
(X'01A2F2E23051754BA4D2CECF5606DEE5', 253402300799999, 1799371239508, NULL, 2, NULL, NULL, 0, 8, 0, 0, 'format_order', NULL, NULL, '{"key":"behind","keep":3153600000000,"position":{"sequence":"ledger","number":2}}', '{"scheduled_at":1799371239508}', '{"case":"behind"}'),
(X'01A2F2E2306372248D696B90959B8DCD', 253402300799999, 1799371239525, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"child","keep":3153600000000,"parent":"01a2f2e2-304f-77c1-ab42-da71c1bbb90c"}', '{"scheduled_at":1799371239525,"started_at":1799371239531,"spent":7}', '{"case":"child"}'),
(X'01A2F2E230767751A42A66FFD8242A72', 1799371239543, 1799371239543, 1088511138959152735, 1, NULL, NULL, 0, 0, 0, 0, 'relino:schedule', NULL, NULL, '{"key":"beat"}', NULL, '{"schedule":{"timing":{"every":{"secs":2,"nanos":0}},"misfire":"once","overlap":false,"enabled":true},"is_paused":false,"lane":"format_order\tlater","args":"{\"case\":\"tick\"}","options":{"keep":3153600000000}}');

INSERT INTO relino_key (name, job_key, job, renewed) VALUES
('format_order', 'behind', X'01A2F2E23051754BA4D2CECF5606DEE5', 0),
('format_order', 'cancelled', X'01A2F2E23051754BA4D2CECDBD1F2DA6', 0),
('format_order', 'child', X'01A2F2E2306372248D696B90959B8DCD', 0),
('format_order', 'delayed', X'01A2F2E23051754BA4D2CECCB10FC276', 0),
('format_order', 'failed', X'01A2F2E2304F77C1AB42DA7378D08080', 0),
('format_order', 'listening', X'01A2F2E23051754BA4D2CECE07C4A22E', 0),
('format_order', 'parent', X'01A2F2E2304F77C1AB42DA71C1BBB90C', 0),
('format_order', 'queued', X'01A2F2E23051754BA4D2CECB5D6329AD', 0),
('format_order', 'retrying', X'01A2F2E2304F77C1AB42DA6E1D5E5228', 0),
('format_order', 'running', X'01A2F2E2304F77C1AB42DA6D989CE7A9', 0),
('format_order', 'signalled', X'01A2F2E2304F77C1AB42DA709BBB4D80', 0),
('format_order', 'sleeping', X'01A2F2E2304F77C1AB42DA6F459A5212', 0),
('format_order', 'succeeded', X'01A2F2E23051754BA4D2CED0AD5CF551', 0),
('format_order', 'undoing', X'01A2F2E2304F77C1AB42DA72472F9A76', 0),
('format_single', 'holding', X'01A2F2E230457164873271F91F29DA6E', 0),
('format_single', 'limited', X'01A2F2E2304D760588AD96BB91A6740C', 0),
('relino:schedule', 'beat', X'01A2F2E230767751A42A66FFD8242A72', 0),
('relino:sequence:ledger', '1', X'01A2F2E23051754BA4D2CECE07C4A22E', 0),
('relino:sequence:ledger', '2', X'01A2F2E23051754BA4D2CECF5606DEE5', 0);

INSERT INTO relino_node (id, started_at, seen_at, lease, lost_at, jobs, name, catalogue) VALUES
(1088511138959152735, 1799371239492, 1799371239492, 3000, NULL, 0, 'node', '{"host":"localhost","version":null,"queues":{"default":100},"other_queues":100,"jobs":[{"name":"format_order","aliases":[],"description":"","params":["case"],"steps":["format_reserve"],"version":1,"queue":"default","priority":0,"retries":10,"keep":{"secs":3153600000,"nanos":0},"key_ttl":{"secs":604800,"nanos":0},"schedule":null,"shards":1,"route":"any"},{"name":"format_single","aliases":[],"description":"","params":["case"],"steps":[],"version":1,"queue":"default","priority":0,"retries":10,"keep":{"secs":3153600000,"nanos":0},"key_ttl":{"secs":604800,"nanos":0},"schedule":null,"shards":1,"route":"any"}]}');

INSERT INTO relino_pause (paused_at, name) VALUES
(1799371239489, 'queue:later');

INSERT INTO relino_record (job, path, detail, output) VALUES
(X'01A2F2E2304F77C1AB42DA6D989CE7A9', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239512,"ended_at":1799371239516,"undo":"format_reserve"}', '"running \\ ''é\""'),
(X'01A2F2E2304F77C1AB42DA6E1D5E5228', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239512,"ended_at":1799371239519,"undo":"format_reserve"}', '"retrying \\ ''é\""'),
(X'01A2F2E2304F77C1AB42DA6F459A5212', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239512,"ended_at":1799371239520,"undo":"format_reserve"}', '"sleeping \\ ''é\""'),
(X'01A2F2E2304F77C1AB42DA709BBB4D80', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239512,"ended_at":1799371239520,"undo":"format_reserve"}', '"signalled \\ ''é\""'),
(X'01A2F2E2304F77C1AB42DA71C1BBB90C', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239512,"ended_at":1799371239520,"undo":"format_reserve"}', '"parent \\ ''é\""'),
(X'01A2F2E2304F77C1AB42DA72472F9A76', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239513,"ended_at":1799371239520,"undo":"format_reserve"}', '"undoing \\ ''é\""'),
(X'01A2F2E23051754BA4D2CED0AD5CF551', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239513,"ended_at":1799371239520,"undo":"format_reserve"}', '"succeeded \\ ''é\""'),
(X'01A2F2E23051754BA4D2CECE07C4A22E', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239520,"ended_at":1799371239524,"undo":"format_reserve"}', '"listening \\ ''é\""'),
(X'01A2F2E2304F77C1AB42DA6F459A5212', 'nap', '{"kind":"sleep","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799371239523,"due":1799371244524}', NULL),
(X'01A2F2E2304F77C1AB42DA709BBB4D80', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799371239523,"due":253402300799999}', NULL),
(X'01A2F2E2304F77C1AB42DA71C1BBB90C', 'child', '{"kind":"spawn","status":"succeeded","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799371239523,"ended_at":1799371239523}', '[["01a2f2e2-3063-7224-8d69-6b90959b8dcd",false]]'),
(X'01A2F2E2304F77C1AB42DA71C1BBB90C', 'join[6a157d9fa84251e6]', '{"kind":"join","status":"waiting","attempt":1,"round":1,"tries":0,"order":4,"started_at":1799371239527}', NULL),
(X'01A2F2E23051754BA4D2CECE07C4A22E', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799371239527,"due":253402300799999}', NULL),
(X'01A2F2E2306372248D696B90959B8DCD', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799371239531,"ended_at":1799371239534,"undo":"format_reserve"}', '"child \\ ''é\""'),
(X'01A2F2E2306372248D696B90959B8DCD', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799371239536,"due":253402300799999}', NULL);

INSERT INTO relino_signal (job, number, sent_at, name, payload) VALUES
(X'01A2F2E2304F77C1AB42DA709BBB4D80', 1, 1799371239516, 'early', 'null');

INSERT INTO relino_tag (job, tag) VALUES
(X'01A2F2E23051754BA4D2CED0AD5CF551', 'vip');

INSERT INTO relino_waiter (job, place, gate) VALUES
(X'01A2F2E23051754BA4D2CECF5606DEE5', 2, 'head:ledger'),
(X'01A2F2E2304D760588AD96BB91A6740C', -279675605471154, 'permits:format_single');

INSERT INTO relino_witness (id, written_at, landed) VALUES
(611806453913999673, 1799371239516, 1),
(922655723594059247, 1799371239526, 1),
(1193841790516382833, 1799371239502, 1),
(1443535087080465493, 1799371239489, 1),
(1835075613828609103, 1799371239496, 1),
(2653410498377447044, 1799371239505, 1),
(3566788421780608561, 1799371239513, 1),
(3875531944373903071, 1799371239509, 1),
(4528984075237037704, 1799371239543, 1);

