INSERT INTO relino_failure (job, id, pass, detail) VALUES
(X'01A2F2F4272A715AB038207969B919C8', X'01A2F2F427357702B8C12B3D295E252A', 1, '{"cause":"error","messages":["the card was declined"],"advice":"fatal","attempt":1,"node":"node#1b4d2bfb1f026a56","started_at":1799372416819,"ended_at":1799372416821}'),
(X'01A2F2F4272A715AB03820741D3CCE6F', X'01A2F2F4273F776E949E1533A58735C4', 1, '{"cause":"error","messages":["the bank is away"],"attempt":1,"node":"node#1b4d2bfb1f026a56","started_at":1799372416819,"ended_at":1799372416831}'),
(X'01A2F2F4272A715AB03820786D8EE1F1', X'01A2F2F4274072709DA53C140869765B', 1, '{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#1b4d2bfb1f026a56","started_at":1799372416819,"ended_at":1799372416832}');

INSERT INTO relino_gate (name, state) VALUES
('permits:format_single', '{"permits":1,"holders":["01a2f2f4-271e-759f-9798-0384e57ca6bf"],"has_line":true}'),
('tail:ledger', '{"count":2}'),
('head:ledger', '');

INSERT INTO relino_history (id, shelf, enqueued_at, started_at, ended_at, keep, pass, status, lane, pattern, options, state, args, output) VALUES
(X'01A2F2F4272D752BB292CE5BCE196AA0', 2333967378688509869, 1799372416815, NULL, 1799372416820, 3153600000000, 0, 7, 'format_order', NULL, '{"key":"cancelled","keep":3153600000000}', NULL, '{"case":"cancelled"}', NULL),
(X'01A2F2F4272A715AB038207969B919C8', 4482354984353469607, 1799372416812, 1799372416819, 1799372416828, NULL, 1, 6, 'format_order', '	the card was declined', '{"key":"failed","keep":3153600000000}', '{"failures":1,"scheduled_at":1799372416812,"last_error":{"cause":"error","messages":["the card was declined"],"advice":"fatal","attempt":1,"node":"node#1b4d2bfb1f026a56","started_at":1799372416819,"ended_at":1799372416821}}', '{"case":"failed"}', NULL),
(X'01A2F2F4272D752BB292CE5EA0F02BDA', 2705310531018575438, 1799372416815, 1799372416821, 1799372416838, 3153600000000, 1, 5, 'format_order', NULL, '{"key":"succeeded","tags":["vip"],"keep":3153600000000}', '{}', '{"case":"succeeded"}', '"succeeded \\ ''é\""');

INSERT INTO relino_inbox (name, args, job_key, run_at_ms, priority) VALUES
('format_order', '{"case":"mailed"}', 'mailed', NULL, NULL);

INSERT INTO relino_job (id, run_at, enqueued_at, owner, pass, wake_on, saved, wakes, status, cancelled, cleanup, lane, permit, lost_by, options, state, args) VALUES
(X'01A2F2F4271E759F97980384E57CA6BF', 1799372416800, 1799372416800, 1967276969787812438, 1, NULL, 1, 0, 0, 0, 0, 'format_single', 'permits:format_single', NULL, '{"key":"holding","keep":3153600000000}', '{"scheduled_at":1799372416800}', '{"case":"holding"}'),
(X'01A2F2F4272872F4892E76B982DFC10A', 253402300799999, 1799372416809, NULL, 2, NULL, NULL, 0, 8, 0, 0, 'format_single', NULL, NULL, '{"key":"limited","keep":3153600000000}', '{"scheduled_at":1799372416809}', '{"case":"limited"}'),
(X'01A2F2F4272A715AB0382073A17640AE', 1799372416812, 1799372416812, 1967276969787812438, 1, NULL, NULL, 0, 0, 0, 1, 'format_order', NULL, NULL, '{"key":"running","keep":3153600000000}', NULL, '{"case":"running"}'),
(X'01A2F2F4272A715AB03820741D3CCE6F', 1799372421835, 1799372416812, NULL, 2, NULL, NULL, 0, 2, 0, 1, 'format_order', NULL, NULL, '{"key":"retrying","keep":3153600000000}', '{"failures":1,"scheduled_at":1799372416812,"last_error":{"cause":"error","messages":["the bank is away"],"attempt":1,"node":"node#1b4d2bfb1f026a56","started_at":1799372416819,"ended_at":1799372416831}}', '{"case":"retrying"}'),
(X'01A2F2F4272A715AB0382075882F4A5D', 1799372421832, 1799372416812, NULL, 2, NULL, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"sleeping","keep":3153600000000}', '{"scheduled_at":1799372416812,"started_at":1799372416819,"spent":17}', '{"case":"sleeping"}'),
(X'01A2F2F4272A715AB0382076B000D326', 253402300799999, 1799372416812, NULL, 2, 2, NULL, 1, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"signalled","keep":3153600000000}', '{"scheduled_at":1799372416812,"started_at":1799372416819,"spent":20}', '{"case":"signalled"}'),
(X'01A2F2F4272A715AB0382077F83037CE', 253402300799999, 1799372416812, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"parent","keep":3153600000000}', '{"scheduled_at":1799372416812,"started_at":1799372416819,"spent":24}', '{"case":"parent"}'),
(X'01A2F2F4272A715AB03820786D8EE1F1', 1799372416834, 1799372416812, 1967276969787812438, 3, NULL, NULL, 0, 4, 0, 1, 'format_order', NULL, NULL, '{"key":"undoing","keep":3153600000000}', '{"failures":1,"forgiven":1,"scheduled_at":1799372416812,"last_error":{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#1b4d2bfb1f026a56","started_at":1799372416819,"ended_at":1799372416832},"ending":{"failed":{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#1b4d2bfb1f026a56","started_at":1799372416819,"ended_at":1799372416832}}}', '{"case":"undoing"}'),
(X'01A2F2F4272D752BB292CE5994D32F50', 1799372416815, 1799372416815, NULL, 0, NULL, NULL, 0, 0, 0, 0, 'format_order	later	3', NULL, NULL, '{"key":"queued","keep":3153600000000}', NULL, '{"case":"queued"}'),
(X'01A2F2F4272D752BB292CE5A06DE7EA7', 1799372421816, 1799372416815, NULL, 0, NULL, NULL, 0, 0, 0, 0, 'format_order', NULL, NULL, '{"key":"delayed","keep":3153600000000}', NULL, '{"case":"delayed"}'),
(X'01A2F2F4272D752BB292CE5C2713A29B', 253402300799999, 1799372416815, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"listening","keep":3153600000000,"position":{"sequence":"ledger","number":1}}', '{"scheduled_at":1799372416815,"started_at":1799372416821,"spent":22}', '{"case":"listening"}'),
(X'01A2F2F4272D752BB292CE5D4B6CA829', 253402300799999, 1799372416815, NULL, 2, NULL, NULL, 0, 8, 0, 0, 'format_order', NULL, NULL, '{"key":"behind","keep":3153600000000,"position":{"sequence":"ledger","number":2}}', '{"scheduled_at":1799372416815}', '{"case":"behind"}'),
(X'01A2F2F4274072709DA53C13DCC58067', 253402300799999, 1799372416834, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"child","keep":3153600000000,"parent":"01a2f2f4-272a-715a-b038-2077f83037ce"}', '{"scheduled_at":1799372416834,"started_at":1799372416841,"spent":8}', '{"case":"child"}'),
(X'01A2F2F427577194ABD08EF517EEB987', 1799372416855, 1799372416855, NULL, 0, NULL, NULL, 0, 0, 0, 0, 'relino:schedule', NULL, NULL, '{"key":"beat"}', NULL, '{"schedule":{"timing":{"every":{"secs":2,"nanos":0}},"misfire":"once","overlap":false,"enabled":true},"is_paused":false,"lane":"format_order\tlater","args":"{\"case\":\"tick\"}","options":{"keep":3153600000000}}');

INSERT INTO relino_key (name, job_key, job, renewed) VALUES
('format_order', 'behind', X'01A2F2F4272D752BB292CE5D4B6CA829', 0),
('format_order', 'cancelled', X'01A2F2F4272D752BB292CE5BCE196AA0', 0),
('format_order', 'child', X'01A2F2F4274072709DA53C13DCC58067', 0),
('format_order', 'delayed', X'01A2F2F4272D752BB292CE5A06DE7EA7', 0),
('format_order', 'failed', X'01A2F2F4272A715AB038207969B919C8', 0),
('format_order', 'listening', X'01A2F2F4272D752BB292CE5C2713A29B', 0),
('format_order', 'parent', X'01A2F2F4272A715AB0382077F83037CE', 0),
('format_order', 'queued', X'01A2F2F4272D752BB292CE5994D32F50', 0),
('format_order', 'retrying', X'01A2F2F4272A715AB03820741D3CCE6F', 0),
('format_order', 'running', X'01A2F2F4272A715AB0382073A17640AE', 0),
('format_order', 'signalled', X'01A2F2F4272A715AB0382076B000D326', 0),
('format_order', 'sleeping', X'01A2F2F4272A715AB0382075882F4A5D', 0),
('format_order', 'succeeded', X'01A2F2F4272D752BB292CE5EA0F02BDA', 0),
('format_order', 'undoing', X'01A2F2F4272A715AB03820786D8EE1F1', 0),
('format_single', 'holding', X'01A2F2F4271E759F97980384E57CA6BF', 0),
('format_single', 'limited', X'01A2F2F4272872F4892E76B982DFC10A', 0),
('relino:schedule', 'beat', X'01A2F2F427577194ABD08EF517EEB987', 0),
('relino:sequence:ledger', '1', X'01A2F2F4272D752BB292CE5C2713A29B', 0),
('relino:sequence:ledger', '2', X'01A2F2F4272D752BB292CE5D4B6CA829', 0);

INSERT INTO relino_node (id, started_at, seen_at, lease, lost_at, jobs, name, catalogue) VALUES
(1967276969787812438, 1799372416795, 1799372416795, 3000, NULL, 0, 'node', '{"host":"localhost","version":null,"queues":{"default":100},"other_queues":100,"jobs":[{"name":"format_order","aliases":[],"description":"","params":["case"],"steps":["format_reserve"],"version":1,"queue":"default","priority":0,"retries":10,"keep":{"secs":3153600000,"nanos":0},"key_ttl":{"secs":604800,"nanos":0},"schedule":null,"shards":1,"route":"any"},{"name":"format_single","aliases":[],"description":"","params":["case"],"steps":[],"version":1,"queue":"default","priority":0,"retries":10,"keep":{"secs":3153600000,"nanos":0},"key_ttl":{"secs":604800,"nanos":0},"schedule":null,"shards":1,"route":"any"}]}');

INSERT INTO relino_pause (paused_at, name) VALUES
(1799372416791, 'queue:later');

INSERT INTO relino_record (job, path, detail, output) VALUES
(X'01A2F2F4272A715AB0382073A17640AE', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416819,"ended_at":1799372416825,"undo":"format_reserve"}', '"running \\ ''é\""'),
(X'01A2F2F4272A715AB03820741D3CCE6F', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416819,"ended_at":1799372416825,"undo":"format_reserve"}', '"retrying \\ ''é\""'),
(X'01A2F2F4272A715AB0382075882F4A5D', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416819,"ended_at":1799372416825,"undo":"format_reserve"}', '"sleeping \\ ''é\""'),
(X'01A2F2F4272A715AB0382076B000D326', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416819,"ended_at":1799372416825,"undo":"format_reserve"}', '"signalled \\ ''é\""'),
(X'01A2F2F4272A715AB0382077F83037CE', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416819,"ended_at":1799372416825,"undo":"format_reserve"}', '"parent \\ ''é\""'),
(X'01A2F2F4272A715AB03820786D8EE1F1', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416819,"ended_at":1799372416825,"undo":"format_reserve"}', '"undoing \\ ''é\""'),
(X'01A2F2F4272D752BB292CE5EA0F02BDA', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416821,"ended_at":1799372416830,"undo":"format_reserve"}', '"succeeded \\ ''é\""'),
(X'01A2F2F4272D752BB292CE5C2713A29B', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416829,"ended_at":1799372416832,"undo":"format_reserve"}', '"listening \\ ''é\""'),
(X'01A2F2F4272A715AB0382075882F4A5D', 'nap', '{"kind":"sleep","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799372416831,"due":1799372421832}', NULL),
(X'01A2F2F4272A715AB0382077F83037CE', 'child', '{"kind":"spawn","status":"succeeded","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799372416832,"ended_at":1799372416832}', '[["01a2f2f4-2740-7270-9da5-3c13dcc58067",false]]'),
(X'01A2F2F4272A715AB0382076B000D326', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799372416832,"due":253402300799999}', NULL),
(X'01A2F2F4272A715AB0382077F83037CE', 'join[8022adcd8208512a]', '{"kind":"join","status":"waiting","attempt":1,"round":1,"tries":0,"order":4,"started_at":1799372416837}', NULL),
(X'01A2F2F4272D752BB292CE5C2713A29B', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799372416837,"due":253402300799999}', NULL),
(X'01A2F2F4274072709DA53C13DCC58067', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799372416841,"ended_at":1799372416845,"undo":"format_reserve"}', '"child \\ ''é\""'),
(X'01A2F2F4274072709DA53C13DCC58067', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799372416847,"due":253402300799999}', NULL);

INSERT INTO relino_signal (job, number, sent_at, name, payload) VALUES
(X'01A2F2F4272A715AB0382076B000D326', 1, 1799372416825, 'early', 'null');

INSERT INTO relino_tag (job, tag) VALUES
(X'01A2F2F4272D752BB292CE5EA0F02BDA', 'vip');

INSERT INTO relino_waiter (job, place, gate) VALUES
(X'01A2F2F4272D752BB292CE5D4B6CA829', 2, 'head:ledger'),
(X'01A2F2F4272872F4892E76B982DFC10A', -279675604293847, 'permits:format_single');

INSERT INTO relino_witness (id, written_at, landed) VALUES
(4524583435488423, 1799372416812, 1),
(710849858460071280, 1799372416826, 1),
(1952496720047035634, 1799372416816, 1),
(3651289602490181672, 1799372416835, 1),
(3745924978470685784, 1799372416809, 1),
(3937759645191417975, 1799372416856, 1),
(4089597483098394488, 1799372416821, 1),
(4202040089441365808, 1799372416800, 1),
(4233771160099132113, 1799372416792, 1);

