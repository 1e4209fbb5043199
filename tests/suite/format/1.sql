INSERT INTO relino_failure (job, id, pass, detail) VALUES
(X'01A2F3069FEE77F080913FBA77D55D24', X'01A2F3069FF875B18A66D099349F2A28', 1, '{"cause":"error","messages":["the card was declined"],"advice":"fatal","attempt":1,"node":"node#05d6f5fce289c2f9","started_at":1799373627384,"ended_at":1799373627384}'),
(X'01A2F3069FEE77F080913FB5DD9A961C', X'01A2F3069FFF73AD9795F6A978BCBBBA', 1, '{"cause":"error","messages":["the bank is away"],"attempt":1,"node":"node#05d6f5fce289c2f9","started_at":1799373627383,"ended_at":1799373627391}'),
(X'01A2F3069FEE77F080913FB96FC9DBB0', X'01A2F306A001768EB3A8C7CFD5F5084C', 1, '{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#05d6f5fce289c2f9","started_at":1799373627384,"ended_at":1799373627393}');

INSERT INTO relino_gate (name, state) VALUES
('permits:format_single', '{"permits":1,"holders":["01a2f306-9fe4-776c-8356-7f69b8dbaf09"],"has_line":true}'),
('tail:ledger', '{"count":2}'),
('head:ledger', '');

INSERT INTO relino_history (id, shelf, enqueued_at, started_at, ended_at, keep, pass, status, lane, pattern, options, state, args, output) VALUES
(X'01A2F3069FF0713192887BD5FE4D07D2', 2333967378688509869, 1799373627378, NULL, 1799373627384, 3153600000000, 0, 7, 'format_order', NULL, '{"key":"cancelled","keep":3153600000000}', NULL, '{"case":"cancelled"}', NULL),
(X'01A2F3069FEE77F080913FBA77D55D24', 4482354984353469607, 1799373627375, 1799373627384, 1799373627389, NULL, 1, 6, 'format_order', '	the card was declined', '{"key":"failed","keep":3153600000000}', '{"failures":1,"scheduled_at":1799373627375,"last_error":{"cause":"error","messages":["the card was declined"],"advice":"fatal","attempt":1,"node":"node#05d6f5fce289c2f9","started_at":1799373627384,"ended_at":1799373627384}}', '{"case":"failed"}', NULL),
(X'01A2F3069FF0713192887BD8174CA563', 2705310531018575438, 1799373627378, 1799373627384, 1799373627396, 3153600000000, 1, 5, 'format_order', NULL, '{"key":"succeeded","tags":["vip"],"keep":3153600000000}', '{}', '{"case":"succeeded"}', '"succeeded \\ ''é\""');

INSERT INTO relino_inbox (name, args, job_key, run_at_ms, priority) VALUES
('format_order', '{"case":"mailed"}', 'mailed', NULL, NULL);

INSERT INTO relino_job (id, run_at, enqueued_at, owner, pass, wake_on, saved, wakes, status, cancelled, cleanup, lane, permit, lost_by, options, state, args) VALUES
(X'01A2F3069FE4776C83567F69B8DBAF09', 1799373627367, 1799373627367, 420794081686962937, 1, NULL, 1, 0, 0, 0, 0, 'format_single', 'permits:format_single', NULL, '{"key":"holding","keep":3153600000000}', '{"scheduled_at":1799373627367}', '{"case":"holding"}'),
(X'01A2F3069FED74C181C72D3379244390', 253402300799999, 1799373627373, NULL, 2, NULL, NULL, 0, 8, 0, 0, 'format_single', NULL, NULL, '{"key":"limited","keep":3153600000000}', '{"scheduled_at":1799373627373}', '{"case":"limited"}'),
(X'01A2F3069FEE77F080913FB49F08625F', 1799373627375, 1799373627375, 420794081686962937, 1, NULL, NULL, 0, 0, 0, 1, 'format_order', NULL, NULL, '{"key":"running","keep":3153600000000}', NULL, '{"case":"running"}'),
(X'01A2F3069FEE77F080913FB5DD9A961C', 1799373632392, 1799373627375, NULL, 2, NULL, NULL, 0, 2, 0, 1, 'format_order', NULL, NULL, '{"key":"retrying","keep":3153600000000}', '{"failures":1,"scheduled_at":1799373627375,"last_error":{"cause":"error","messages":["the bank is away"],"attempt":1,"node":"node#05d6f5fce289c2f9","started_at":1799373627383,"ended_at":1799373627391}}', '{"case":"retrying"}'),
(X'01A2F3069FEE77F080913FB6D732CF7C', 1799373632392, 1799373627375, NULL, 2, NULL, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"sleeping","keep":3153600000000}', '{"scheduled_at":1799373627375,"started_at":1799373627383,"spent":10}', '{"case":"sleeping"}'),
(X'01A2F3069FEE77F080913FB76D9BEE57', 253402300799999, 1799373627375, NULL, 2, 2, NULL, 1, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"signalled","keep":3153600000000}', '{"scheduled_at":1799373627375,"started_at":1799373627383,"spent":14}', '{"case":"signalled"}'),
(X'01A2F3069FEE77F080913FB8A7DBFAFF', 253402300799999, 1799373627375, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"parent","keep":3153600000000}', '{"scheduled_at":1799373627375,"started_at":1799373627383,"spent":17}', '{"case":"parent"}'),
(X'01A2F3069FEE77F080913FB96FC9DBB0', 1799373627395, 1799373627375, 420794081686962937, 3, NULL, NULL, 0, 4, 0, 1, 'format_order', NULL, NULL, '{"key":"undoing","keep":3153600000000}', '{"failures":1,"forgiven":1,"scheduled_at":1799373627375,"last_error":{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#05d6f5fce289c2f9","started_at":1799373627384,"ended_at":1799373627393},"ending":{"failed":{"cause":"error","messages":["out of stock"],"advice":"fatal","attempt":1,"node":"node#05d6f5fce289c2f9","started_at":1799373627384,"ended_at":1799373627393}}}', '{"case":"undoing"}'),
(X'01A2F3069FF0713192887BD371923A4A', 1799373627378, 1799373627378, NULL, 0, NULL, NULL, 0, 0, 0, 0, 'format_order	later	3', NULL, NULL, '{"key":"queued","keep":3153600000000}', NULL, '{"case":"queued"}'),
(X'01A2F3069FF0713192887BD47D789E2A', 1799373632379, 1799373627378, NULL, 0, NULL, NULL, 0, 0, 0, 0, 'format_order', NULL, NULL, '{"key":"delayed","keep":3153600000000}', NULL, '{"case":"delayed"}'),
(X'01A2F3069FF0713192887BD65A543951', 253402300799999, 1799373627378, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"listening","keep":3153600000000,"position":{"sequence":"ledger","number":1}}', '{"scheduled_at":1799373627378,"started_at":1799373627384,"spent":17}', '{"case":"listening"}'),
(X'01A2F3069FF0713192887BD7FD077D94', 253402300799999, 1799373627378, NULL, 2, NULL, NULL, 0, 8, 0, 0, 'format_order', NULL, NULL, '{"key":"behind","keep":3153600000000,"position":{"sequence":"ledger","number":2}}', '{"scheduled_at":1799373627378}', '{"case":"behind"}'),
(X'01A2F306A001768EB3A8C7CE72639DFC', 253402300799999, 1799373627394, NULL, 2, 1, NULL, 0, 3, 0, 1, 'format_order', NULL, NULL, '{"key":"child","keep":3153600000000,"parent":"01a2f306-9fee-77f0-8091-3fb8a7dbfaff"}', '{"scheduled_at":1799373627394,"started_at":1799373627398,"spent":6}', '{"case":"child"}'),
(X'01A2F306A014723DA6B193F1732F3CEE', 1799373627412, 1799373627412, 420794081686962937, 1, NULL, NULL, 0, 0, 0, 0, 'relino:schedule', NULL, NULL, '{"key":"beat"}', NULL, '{"schedule":{"timing":{"every":2.0},"misfire":"once","overlap":false,"enabled":true},"is_paused":false,"lane":"format_order\tlater","args":"{\"case\":\"tick\"}","options":{"keep":3153600000000}}');

INSERT INTO relino_key (name, job_key, job, renewed) VALUES
('format_order', 'behind', X'01A2F3069FF0713192887BD7FD077D94', 0),
('format_order', 'cancelled', X'01A2F3069FF0713192887BD5FE4D07D2', 0),
('format_order', 'child', X'01A2F306A001768EB3A8C7CE72639DFC', 0),
('format_order', 'delayed', X'01A2F3069FF0713192887BD47D789E2A', 0),
('format_order', 'failed', X'01A2F3069FEE77F080913FBA77D55D24', 0),
('format_order', 'listening', X'01A2F3069FF0713192887BD65A543951', 0),
('format_order', 'parent', X'01A2F3069FEE77F080913FB8A7DBFAFF', 0),
('format_order', 'queued', X'01A2F3069FF0713192887BD371923A4A', 0),
('format_order', 'retrying', X'01A2F3069FEE77F080913FB5DD9A961C', 0),
('format_order', 'running', X'01A2F3069FEE77F080913FB49F08625F', 0),
('format_order', 'signalled', X'01A2F3069FEE77F080913FB76D9BEE57', 0),
('format_order', 'sleeping', X'01A2F3069FEE77F080913FB6D732CF7C', 0),
('format_order', 'succeeded', X'01A2F3069FF0713192887BD8174CA563', 0),
('format_order', 'undoing', X'01A2F3069FEE77F080913FB96FC9DBB0', 0),
('format_single', 'holding', X'01A2F3069FE4776C83567F69B8DBAF09', 0),
('format_single', 'limited', X'01A2F3069FED74C181C72D3379244390', 0),
('relino:schedule', 'beat', X'01A2F306A014723DA6B193F1732F3CEE', 0),
('relino:sequence:ledger', '1', X'01A2F3069FF0713192887BD65A543951', 0),
('relino:sequence:ledger', '2', X'01A2F3069FF0713192887BD7FD077D94', 0);

INSERT INTO relino_node (id, started_at, seen_at, lease, lost_at, jobs, name, catalogue) VALUES
(420794081686962937, 1799373627363, 1799373627363, 3000, NULL, 0, 'node', '{"host":"localhost","version":null,"queues":{"default":100},"other_queues":100,"jobs":[{"name":"format_order","aliases":[],"description":"","params":["case"],"steps":["format_reserve"],"version":1,"queue":"default","priority":0,"retries":10,"keep":3153600000.0,"key_ttl":604800.0,"schedule":null,"shards":1,"route":"any"},{"name":"format_single","aliases":[],"description":"","params":["case"],"steps":[],"version":1,"queue":"default","priority":0,"retries":10,"keep":3153600000.0,"key_ttl":604800.0,"schedule":null,"shards":1,"route":"any"}]}');

INSERT INTO relino_pause (paused_at, name) VALUES
(1799373627359, 'queue:later');

INSERT INTO relino_record (job, path, detail, output) VALUES
(X'01A2F3069FEE77F080913FB49F08625F', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627383,"ended_at":1799373627387,"undo":"format_reserve"}', '"running \\ ''é\""'),
(X'01A2F3069FEE77F080913FB5DD9A961C', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627383,"ended_at":1799373627387,"undo":"format_reserve"}', '"retrying \\ ''é\""'),
(X'01A2F3069FEE77F080913FB6D732CF7C', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627383,"ended_at":1799373627387,"undo":"format_reserve"}', '"sleeping \\ ''é\""'),
(X'01A2F3069FEE77F080913FB76D9BEE57', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627383,"ended_at":1799373627390,"undo":"format_reserve"}', '"signalled \\ ''é\""'),
(X'01A2F3069FEE77F080913FB8A7DBFAFF', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627383,"ended_at":1799373627390,"undo":"format_reserve"}', '"parent \\ ''é\""'),
(X'01A2F3069FEE77F080913FB96FC9DBB0', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627384,"ended_at":1799373627390,"undo":"format_reserve"}', '"undoing \\ ''é\""'),
(X'01A2F3069FF0713192887BD8174CA563', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627384,"ended_at":1799373627391,"undo":"format_reserve"}', '"succeeded \\ ''é\""'),
(X'01A2F3069FEE77F080913FB6D732CF7C', 'nap', '{"kind":"sleep","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799373627391,"due":1799373632392}', NULL),
(X'01A2F3069FF0713192887BD65A543951', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627390,"ended_at":1799373627393,"undo":"format_reserve"}', '"listening \\ ''é\""'),
(X'01A2F3069FEE77F080913FB8A7DBFAFF', 'child', '{"kind":"spawn","status":"succeeded","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799373627393,"ended_at":1799373627393}', '[["01a2f306-a001-768e-b3a8-c7ce72639dfc",false]]'),
(X'01A2F3069FEE77F080913FB76D9BEE57', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799373627391,"due":253402300799999}', NULL),
(X'01A2F3069FEE77F080913FB8A7DBFAFF', 'join[3f8437d6b8765e62]', '{"kind":"join","status":"waiting","attempt":1,"round":1,"tries":0,"order":4,"started_at":1799373627395}', NULL),
(X'01A2F3069FF0713192887BD65A543951', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799373627397,"due":253402300799999}', NULL),
(X'01A2F306A001768EB3A8C7CE72639DFC', 'format_reserve', '{"status":"succeeded","attempt":1,"round":1,"tries":1,"order":2,"started_at":1799373627398,"ended_at":1799373627401,"undo":"format_reserve"}', '"child \\ ''é\""'),
(X'01A2F306A001768EB3A8C7CE72639DFC', 'go', '{"kind":"signal","status":"waiting","attempt":1,"round":1,"tries":0,"order":3,"started_at":1799373627403,"due":253402300799999}', NULL);

INSERT INTO relino_signal (job, number, sent_at, name, payload) VALUES
(X'01A2F3069FEE77F080913FB76D9BEE57', 1, 1799373627387, 'early', 'null');

INSERT INTO relino_tag (job, tag) VALUES
(X'01A2F3069FF0713192887BD8174CA563', 'vip');

INSERT INTO relino_waiter (job, place, gate) VALUES
(X'01A2F3069FF0713192887BD7FD077D94', 2, 'head:ledger'),
(X'01A2F3069FED74C181C72D3379244390', -279675603083283, 'permits:format_single');

INSERT INTO relino_witness (id, written_at, landed) VALUES
(40883913492930740, 1799373627374, 1),
(83840257409526883, 1799373627394, 1),
(749515750190506067, 1799373627384, 1),
(2121414538606326491, 1799373627413, 1),
(2417501577220028722, 1799373627368, 1),
(3297029204640804268, 1799373627375, 1),
(3437582819617122248, 1799373627379, 1),
(3693953985649230215, 1799373627359, 1),
(4485483237004454721, 1799373627387, 1);

