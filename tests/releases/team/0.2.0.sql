PRAGMA journal_mode = wal;
PRAGMA application_id = 1397900884;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE actions (
    key TEXT PRIMARY KEY, run BIGINT NOT NULL, action TEXT NOT NULL, scope TEXT NOT NULL,
    settled DOUBLE PRECISION NOT NULL
, begun DOUBLE PRECISION, conversation TEXT, fingerprint TEXT, asked TEXT);
INSERT INTO "actions" VALUES('76d4d919-d02a-4f20-81b8-787360023799',4,'transfer','9a2a2fafc8df5bb0ca7bc4d27b866419',1.0e+18,1800000000.0,'b6d675a0ab14853b4588c15d1d7178ca','7d1bc880cb779c38d6f3c3f815918558',NULL);
INSERT INTO "actions" VALUES('8920f7cc-6efc-492f-8515-e34e423e5b4b',3,'cancel','9a2a2fafc8df5bb0ca7bc4d27b866419',1800000000.0,1800000000.0,'607aa08022810ccec2c0a026616324f8','6b5d6673649eb88e5e493541c18b6aa4',NULL);
INSERT INTO "actions" VALUES('c82f5ee3-9410-472c-bc9d-aab45996218a',6,'refund','9a2a2fafc8df5bb0ca7bc4d27b866419',1800000000.0,1800000000.0,'fdf4b26dab817e3166be9c721f500138','957c59d61f8eeebe6ef76a7cf1053a93',NULL);
CREATE TABLE approvals (
    request TEXT NOT NULL, number BIGINT NOT NULL, run BIGINT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (request, number)
);
INSERT INTO "approvals" VALUES('r3aadde8c9321d7',0,1,'{"request":"r3aadde8c9321d7","verdict":"approve","when":1800000000.0,"by":"ada","approvers":[{"name":"ada","roles":["finance"],"when":1800000000.0}]}');
INSERT INTO "approvals" VALUES('r4b4386f4cf8bb5',0,7,'{"request":"r4b4386f4cf8bb5","verdict":"approve","when":1800000000.0,"by":"ada","approvers":[{"name":"ada","roles":["finance"],"when":1800000000.0}]}');
CREATE TABLE arguments (
    key TEXT NOT NULL, path TEXT NOT NULL, mark TEXT NOT NULL, amount TEXT, lost SMALLINT NOT NULL DEFAULT 0, PRIMARY KEY (key, mark)
);
INSERT INTO "arguments" VALUES('76d4d919-d02a-4f20-81b8-787360023799','order','f2108744627656045d6e85d89ef5ee58',NULL,1);
INSERT INTO "arguments" VALUES('8920f7cc-6efc-492f-8515-e34e423e5b4b','order','98b1d6939ab8990598ef763a93bbb0d5',NULL,1);
INSERT INTO "arguments" VALUES('c82f5ee3-9410-472c-bc9d-aab45996218a','order','6557144171d7ed0ad05d5e25b7fbbf56',NULL,1);
INSERT INTO "arguments" VALUES('c82f5ee3-9410-472c-bc9d-aab45996218a','amount','0cb0dd12a4df175c7f607e7e958ce6f2','90',0);
CREATE TABLE attachments (run BIGINT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (run, digest));
INSERT INTO "attachments" VALUES(1,'1f19970f056cd116a5fe3c02422c1ee1ac827136df470b5c89af492620512aa4');
CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
INSERT INTO "blobs" VALUES('1f19970f056cd116a5fe3c02422c1ee1ac827136df470b5c89af492620512aa4',X'474946383961010001000000003B');
CREATE TABLE calls (
    tool TEXT NOT NULL, arguments TEXT NOT NULL, call_id TEXT NOT NULL, run BIGINT NOT NULL,
    told DOUBLE PRECISION NOT NULL, PRIMARY KEY (tool, arguments, call_id, run)
) WITHOUT ROWID;
INSERT INTO "calls" VALUES('0a2688a018039454ba1ace28d4dcf696','df3c4590ac0d080bb7f95ffd541c90d7','call-1',6,1800000000.0);
INSERT INTO "calls" VALUES('564a2ef7c45ece01bf076c269445e078','9800634d0adc3caf8b4d56ce5d7e1630','call-1',7,1.0e+18);
INSERT INTO "calls" VALUES('e46e15da0ed5d686ce6fcde781232b37','ae6264ce8ffe8a7cbdef41093ac28236','call-1',8,1.0e+18);
CREATE TABLE conflicts (
    id TEXT PRIMARY KEY, run BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL, answer TEXT
);
CREATE TABLE daily (
    scope TEXT NOT NULL, day BIGINT NOT NULL, line TEXT NOT NULL, times BIGINT NOT NULL, amount TEXT NOT NULL,
    PRIMARY KEY (scope, day, line)
) WITHOUT ROWID;
CREATE TABLE events (
    run BIGINT NOT NULL, seq BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL,
    path TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run, seq)
);
INSERT INTO "events" VALUES(1,1,1800000000.0,'','Started','{"agent":"agent","kind":"agent","digest":"fce17b12112a4d7260b9177443836a71"}');
INSERT INTO "events" VALUES(1,2,1800000000.0,'','Tasked','{"text":"half-approved","attachments":[{"digest":"1f19970f056cd116a5fe3c02422c1ee1ac827136df470b5c89af492620512aa4","media_type":"image/gif","size":14,"tokens":5000,"name":"damage.gif"}]}');
INSERT INTO "events" VALUES(1,3,1800000000.0,'','Instructed','{"instructions":"You serve ann.\n\nTake figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(1,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(1,5,1800000000.0,'','Prompted','{"model":"scripted","input":6401,"output":4096}');
INSERT INTO "events" VALUES(1,6,1800000000.0,'','Charged','{"tokens":{"input":33,"output":12}}');
INSERT INTO "events" VALUES(1,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_dafdcffa7f1632d2","name":"refund","arguments":"{\"order\":\"half-approved\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(1,8,1800000000.0,'','LookedUp','{"call":"call_dafdcffa7f1632d2","agent":"agent","tool":"lookup","args":"{\"order\":\"half-approved\"}","text":"{\"order\":\"half-approved\",\"total\":300}","structured":true}');
INSERT INTO "events" VALUES(1,9,1800000000.0,'','Evaluated','{"call":"call_dafdcffa7f1632d2","policies":[{"agent":"agent","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}],"args":{"order":"half-approved","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(1,10,1800000000.0,'','Judged','{"moment":"call","call":"call_dafdcffa7f1632d2","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(1,11,1800000000.0,'','Requested','{"id":"r3aadde8c9321d7","about":"call","action":"refund","args":{"order":"half-approved","amount":"150"},"why":"amount is 150, above 100","call":"call_dafdcffa7f1632d2","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"e3be2ddcec7d959a71a54aa47e15238e","exact":{"given":{"order":"half-approved","amount":150}},"quorums":[{"count":2,"role":"finance"}],"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(1,12,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(2,1,1800000000.0,'','Started','{"agent":"agent","kind":"agent","digest":"246beb6981c38b97dfb1c6e2556d1678"}');
INSERT INTO "events" VALUES(2,2,1800000000.0,'','Tasked','{"text":"confirming"}');
INSERT INTO "events" VALUES(2,3,1800000000.0,'','Instructed','{"instructions":"You serve ann.\n\nTake figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(2,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(2,5,1800000000.0,'','Prompted','{"model":"scripted","input":1398,"output":4096}');
INSERT INTO "events" VALUES(2,6,1800000000.0,'','Charged','{"tokens":{"input":33,"output":8}}');
INSERT INTO "events" VALUES(2,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_b603404670312e1b","name":"cancel","arguments":"{\"order\":\"confirming\"}"}]}');
INSERT INTO "events" VALUES(2,8,1800000000.0,'','Evaluated','{"call":"call_b603404670312e1b","policies":[{"agent":"agent","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}]}');
INSERT INTO "events" VALUES(2,9,1800000000.0,'','Judged','{"moment":"call","call":"call_b603404670312e1b","rulings":[{"guard":"policy","kind":"ask","text":"Cancel confirming?","rule":"cancel.confirm"}]}');
INSERT INTO "events" VALUES(2,10,1800000000.0,'','Requested','{"id":"r029efb07b6d86f","about":"call","action":"cancel","args":{"order":"confirming"},"why":"Cancel confirming?","call":"call_b603404670312e1b","expires":1800086400.0,"fingerprint":"5ce11865cd06d2b549b71cbc85bf83de","schema":{"additionalProperties":false,"properties":{"order":{"type":"string"}},"required":["order"],"title":"cancel","type":"object"},"yes":["yes","y","ok","confirm"]}');
INSERT INTO "events" VALUES(2,11,1800000000.0,'','Ended','{"status":"waiting","reason":"confirmation","message":"Cancel confirming?"}');
INSERT INTO "events" VALUES(3,1,1800000000.0,'','Started','{"agent":"agent","kind":"agent","digest":"58f27c63fc1d74f16b4df8e743bd767d"}');
INSERT INTO "events" VALUES(3,2,1800000000.0,'','Tasked','{"text":"confirmed"}');
INSERT INTO "events" VALUES(3,3,1800000000.0,'','Instructed','{"instructions":"You serve ann.\n\nTake figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(3,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(3,5,1800000000.0,'','Prompted','{"model":"scripted","input":1397,"output":4096}');
INSERT INTO "events" VALUES(3,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":7}}');
INSERT INTO "events" VALUES(3,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_f4ce6f3e71ea6781","name":"cancel","arguments":"{\"order\":\"confirmed\"}"}]}');
INSERT INTO "events" VALUES(3,8,1800000000.0,'','Evaluated','{"call":"call_f4ce6f3e71ea6781","policies":[{"agent":"agent","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}]}');
INSERT INTO "events" VALUES(3,9,1800000000.0,'','Judged','{"moment":"call","call":"call_f4ce6f3e71ea6781","rulings":[{"guard":"policy","kind":"ask","text":"Cancel confirmed?","rule":"cancel.confirm"}]}');
INSERT INTO "events" VALUES(3,10,1800000000.0,'','Requested','{"id":"rb73bed6be3f17b","about":"call","action":"cancel","args":{"order":"confirmed"},"why":"Cancel confirmed?","call":"call_f4ce6f3e71ea6781","expires":1800086400.0,"fingerprint":"74a21a0cb83c3cfd0449da8285eba702","schema":{"additionalProperties":false,"properties":{"order":{"type":"string"}},"required":["order"],"title":"cancel","type":"object"},"yes":["yes","y","ok","confirm"]}');
INSERT INTO "events" VALUES(3,11,1800000000.0,'','Ended','{"status":"waiting","reason":"confirmation","message":"Cancel confirmed?"}');
INSERT INTO "events" VALUES(4,1,1800000000.0,'','Started','{"agent":"agent","kind":"agent","digest":"ce475d3d3eb8e3db9e60ce705fb04ec9"}');
INSERT INTO "events" VALUES(4,2,1800000000.0,'','Tasked','{"text":"settled"}');
INSERT INTO "events" VALUES(4,3,1800000000.0,'','Instructed','{"instructions":"You serve ann.\n\nTake figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(4,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(4,5,1800000000.0,'','Prompted','{"model":"scripted","input":1395,"output":4096}');
INSERT INTO "events" VALUES(4,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":7}}');
INSERT INTO "events" VALUES(4,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_e67dbe65b2f5c999","name":"transfer","arguments":"{\"order\":\"settled\"}"}]}');
INSERT INTO "events" VALUES(4,8,1800000000.0,'','Evaluated','{"call":"call_e67dbe65b2f5c999","policies":[{"agent":"agent","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}]}');
INSERT INTO "events" VALUES(4,9,1800000000.0,'','Judged','{"moment":"call","call":"call_e67dbe65b2f5c999"}');
INSERT INTO "events" VALUES(4,10,1800000000.0,'','Intended','{"call":"call_e67dbe65b2f5c999","key":"76d4d919-d02a-4f20-81b8-787360023799","args":{"order":"settled"},"fingerprint":"a9f02e622cb615d43074d7c5ad636c8b","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.0169226783}}');
INSERT INTO "events" VALUES(4,11,1800000000.0,'','Attempted','{"call":"call_e67dbe65b2f5c999","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.0169226783}}');
INSERT INTO "events" VALUES(4,12,1800000000.0,'','Checked','{"call":"call_e67dbe65b2f5c999","finding":"pending"}');
INSERT INTO "events" VALUES(4,13,1800000000.0,'','Ended','{"status":"waiting","reason":"pending","message":"transfer is not confirmed yet"}');
INSERT INTO "events" VALUES(5,1,1800000000.0,'','Started','{"agent":"agent","kind":"agent","digest":"5f5403c9a8e3ff3fb32b208d7bf4970a","turns":[["confirmed",11]]}');
INSERT INTO "events" VALUES(5,2,1800000000.0,'','Tasked','{"text":"yes"}');
INSERT INTO "events" VALUES(5,3,1800000000.0,'','Agreed','{"run_id":"confirmed","request":"rb73bed6be3f17b","done":0}');
INSERT INTO "events" VALUES(5,4,1800000000.0,'','Ended','{"status":"completed","reason":"answer","message":"a yes, with which run confirmed goes on"}');
INSERT INTO "events" VALUES(3,12,1800000000.0,'','Woke','{}');
INSERT INTO "events" VALUES(3,13,1800000000.0,'','Answered','{"request":"rb73bed6be3f17b","verdict":"approve","when":1800000000.0,"by":"the user"}');
INSERT INTO "events" VALUES(3,14,1800000000.0,'','Evaluated','{"call":"call_f4ce6f3e71ea6781","policies":[{"agent":"agent","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}]}');
INSERT INTO "events" VALUES(3,15,1800000000.0,'','Judged','{"moment":"call","call":"call_f4ce6f3e71ea6781"}');
INSERT INTO "events" VALUES(3,16,1800000000.0,'','Intended','{"call":"call_f4ce6f3e71ea6781","key":"8920f7cc-6efc-492f-8515-e34e423e5b4b","args":{"order":"confirmed"},"fingerprint":"74a21a0cb83c3cfd0449da8285eba702","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.0169226783}}');
INSERT INTO "events" VALUES(3,17,1800000000.0,'','Settled','{"call":"call_f4ce6f3e71ea6781","key":"8920f7cc-6efc-492f-8515-e34e423e5b4b","done":true}');
INSERT INTO "events" VALUES(3,18,1800000000.0,'','Observed','{"call":"call_f4ce6f3e71ea6781","text":"Cancelled.","kind":"action"}');
INSERT INTO "events" VALUES(3,19,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(3,20,1800000000.0,'','Prompted','{"model":"scripted","input":214,"output":4096}');
INSERT INTO "events" VALUES(3,21,1800000000.0,'','Charged','{"tokens":{"input":55,"output":2}}');
INSERT INTO "events" VALUES(3,22,1800000000.0,'','Replied','{"kind":"answer","text":"Done."}');
INSERT INTO "events" VALUES(3,23,1800000000.0,'','Judged','{"moment":"output"}');
INSERT INTO "events" VALUES(3,24,1800000000.0,'','Ended','{"status":"completed","reason":"answer"}');
INSERT INTO "events" VALUES(6,1,1800000000.0,'','Started','{"agent":"gate","kind":"call","digest":"625af97a964125a29a65dc9491160b2d"}');
INSERT INTO "events" VALUES(6,2,1800000000.0,'','Called','{"call":{"id":"call-1","name":"refund","arguments":"{\"order\": \"gate-paid\", \"amount\": 90}"},"marks":["df3c4590ac0d080bb7f95ffd541c90d7"]}');
INSERT INTO "events" VALUES(6,3,1800000000.0,'','LookedUp','{"call":"call-1","agent":"gate","tool":"lookup","args":"{\"order\":\"gate-paid\"}","text":"{\"order\":\"gate-paid\",\"total\":300}","structured":true}');
INSERT INTO "events" VALUES(6,4,1800000000.0,'','Evaluated','{"call":"call-1","policies":[{"agent":"gate","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}],"args":{"order":"gate-paid","amount":"90"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(6,5,1800000000.0,'','Judged','{"moment":"call","call":"call-1"}');
INSERT INTO "events" VALUES(6,6,1800000000.0,'','Intended','{"call":"call-1","key":"c82f5ee3-9410-472c-bc9d-aab45996218a","args":{"order":"gate-paid","amount":"90"},"fingerprint":"df3c4590ac0d080bb7f95ffd541c90d7","exact":{"given":{"order":"gate-paid","amount":90}},"uptime":{"boot":"85d7bbc1-db26","seconds":1723023.0169226783}}');
INSERT INTO "events" VALUES(6,7,1800000000.0,'','Settled','{"call":"call-1","key":"c82f5ee3-9410-472c-bc9d-aab45996218a","done":true}');
INSERT INTO "events" VALUES(6,8,1800000000.0,'','Observed','{"call":"call-1","text":"Refunded 90.","kind":"action"}');
INSERT INTO "events" VALUES(6,9,1800000000.0,'','Ended','{"status":"completed","reason":"answer"}');
INSERT INTO "events" VALUES(7,1,1800000000.0,'','Started','{"agent":"gate","kind":"call","digest":"625af97a964125a29a65dc9491160b2d"}');
INSERT INTO "events" VALUES(7,2,1800000000.0,'','Called','{"call":{"id":"call-1","name":"refund","arguments":"{\"order\": \"gate-approved\", \"amount\": 150}"},"marks":["9800634d0adc3caf8b4d56ce5d7e1630"]}');
INSERT INTO "events" VALUES(7,3,1800000000.0,'','LookedUp','{"call":"call-1","agent":"gate","tool":"lookup","args":"{\"order\":\"gate-approved\"}","text":"{\"order\":\"gate-approved\",\"total\":300}","structured":true}');
INSERT INTO "events" VALUES(7,4,1800000000.0,'','Evaluated','{"call":"call-1","policies":[{"agent":"gate","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}],"args":{"order":"gate-approved","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(7,5,1800000000.0,'','Judged','{"moment":"call","call":"call-1","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(7,6,1800000000.0,'','Requested','{"id":"r4b4386f4cf8bb5","about":"call","action":"refund","args":{"order":"gate-approved","amount":"150"},"why":"amount is 150, above 100","call":"call-1","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"9800634d0adc3caf8b4d56ce5d7e1630","exact":{"given":{"order":"gate-approved","amount":150}},"quorums":[{"count":2,"role":"finance"}],"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(7,7,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(8,1,1800000000.0,'','Started','{"agent":"gate","kind":"call","digest":"625af97a964125a29a65dc9491160b2d"}');
INSERT INTO "events" VALUES(8,2,1800000000.0,'','Called','{"call":{"id":"call-1","name":"refund","arguments":"{\"order\": \"gate-stopped\", \"amount\": 150}"},"marks":["ae6264ce8ffe8a7cbdef41093ac28236"]}');
INSERT INTO "events" VALUES(8,3,1800000000.0,'','LookedUp','{"call":"call-1","agent":"gate","tool":"lookup","args":"{\"order\":\"gate-stopped\"}","text":"{\"order\":\"gate-stopped\",\"total\":300}","structured":true}');
INSERT INTO "events" VALUES(8,4,1800000000.0,'','Evaluated','{"call":"call-1","policies":[{"agent":"gate","policy":"0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa"}],"args":{"order":"gate-stopped","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(8,5,1800000000.0,'','Judged','{"moment":"call","call":"call-1","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(8,6,1800000000.0,'','Requested','{"id":"r2b9a3e57da7b8b","about":"call","action":"refund","args":{"order":"gate-stopped","amount":"150"},"why":"amount is 150, above 100","call":"call-1","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"ae6264ce8ffe8a7cbdef41093ac28236","exact":{"given":{"order":"gate-stopped","amount":150}},"quorums":[{"count":2,"role":"finance"}],"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(8,7,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(8,8,1800000000.0,'','Woke','{}');
INSERT INTO "events" VALUES(8,9,1800000000.0,'','StopAsked','{"by":"ops","why":"fraud"}');
INSERT INTO "events" VALUES(8,10,1800000000.0,'','Ended','{"status":"stopped","reason":"operator","message":"stopped by ops: fraud"}');
CREATE TABLE fact_marks (
    mark TEXT NOT NULL, run BIGINT NOT NULL, seq BIGINT NOT NULL, PRIMARY KEY (mark, run, seq)
) WITHOUT ROWID;
CREATE TABLE facts (
    run BIGINT NOT NULL, seq BIGINT NOT NULL, talk TEXT NOT NULL, kind_of TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
    shown BIGINT NOT NULL, tool TEXT NOT NULL, read TEXT NOT NULL, agent TEXT NOT NULL, track TEXT NOT NULL,
    structured SMALLINT NOT NULL, record TEXT, marked TEXT NOT NULL DEFAULT '[]', PRIMARY KEY (run, seq)
);
CREATE TABLE links (
    chain TEXT NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL, owner TEXT NOT NULL, ref TEXT NOT NULL,
    content TEXT NOT NULL, mac TEXT NOT NULL, PRIMARY KEY (chain, number)
) WITHOUT ROWID;
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',1,'salt','','7898076b43301bd8af836c44e2680fed','4b05d61db3908311916716fe88558237','4d09d9f8394b085fece532e8da5d939b6e7272125f3ddff030130a57467969aa');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',2,'run','b5b9a50dc9a2c0b237a02b7ba7339ba0','','076d8c9c9e2a3b4040ab2e0de17af5be','b4ef5e654d57f164ce244ee799d112671c6a7fd9bef7a5f5b5f78ce852ca49a7');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',3,'blob','','1f19970f056cd116a5fe3c02422c1ee1ac827136df470b5c89af492620512aa4','f62191465d30a0e6d545ec6b136037fe','15173d437c213b37e781ed133ff4905c046c0d5c380250b83e1f207d7c505447');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',4,'attachment','b5b9a50dc9a2c0b237a02b7ba7339ba0','1f19970f056cd116a5fe3c02422c1ee1ac827136df470b5c89af492620512aa4','3698309394f9e2ce54ff74b5909f1a4d','6f0dfcbb2fb1090bd3476496ebeaae5b59b91995a6cca78779e8b951f3b8ee4d');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',5,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','1','63387d60d8d7c923a9131824058fe7b5','20b9d6e3fd9a40e39b56cf2716bf87f49fb4acb5117b86bc53386616cdadefb3');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',6,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','2','d9ca0b9fe050e9f6c02b6b678e2b11a7','881c5d024e458be0f64d25a2886596376c942a3a0df5a79989565853257adf20');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',7,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','3','abfd99030aed2669089dd676a21e90c5','1401f06096da9678f7378c313b252d246e2f43f5491275e84691cba32a97831c');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',8,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','4','28235b8df0360adee68a50e7632096ce','68e3cdfc5253cfe62ce8672aa716f7c1a1969ed0817f23e8b449151b7fc67e92');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',9,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','5','a084d139aae5dc9d117c267c2e86892b','7984a95ac7f0941a14635dd52044dd93be144db6106b85080f0e3262bd2594c2');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',10,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','6','9e01c06637bdf5182c82878168045bc0','3edaf22df07514baced8d398137f5c603f790b99769d448ba8ccf720960b2a64');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',11,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','7','72b63c52df24ea326a692ccfb02e6394','2be17d6a82c072b89b24c78f950607c7f30b94794d1f367da62c3b8511f010c3');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',12,'policy','','0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa','7e903277a4ba5b595b7b1f9a76b5cd1f','8eabf7d024ffa832da6c5f57fc8d83cde1fbe55c95209bef69b4b89365255a61');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',13,'request','b5b9a50dc9a2c0b237a02b7ba7339ba0','r3aadde8c9321d7','3a23468ec75f99b54554133faf69a2e0','1857c08ab94f7806ccc93db4fec1c827ec219890f220ba2fc8c3f01255edc452');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',14,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','8','b73d440cfa749c81e5273056118aaca7','2d903fa80c69f348eab0cba4f6ee718168906b0e7029b16404e0ddcf8b64b769');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',15,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','9','fa0c37d6edfb5513d1d981f99b25b9fc','0f258d64be241926cf02676c04373e15b1375d992663cf0d6e5474d68bfd9a90');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',16,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','10','b827b5adeabec41a596f1040e9717282','b3a4151fcc416d392c1338341189eda94ce116cbc9edb3eda43ef5a77fa2cd61');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',17,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','11','0ac6fdbc171682aca2e222301ff3c16c','778ba6ebc82f883d2bb94c511011ec073b30e781f7d50b31a03a0737e823a1d1');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',18,'event','b5b9a50dc9a2c0b237a02b7ba7339ba0','12','b1a472d733339b50523651fc1fd7d9d6','0823db08a4c3843b12d4183969b13564af6057dd1d9ace2bf42c2b299c4fde8b');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',19,'run','8c8744a40369b4eac8ca5b3eba1d72fd','','167fdd479adb02623211cc4dbd3c1cfb','9111808e518da6a638323ffd56afa59a9ae824084295269dcd9ad98df7d4f6fe');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',20,'event','8c8744a40369b4eac8ca5b3eba1d72fd','1','4b1660ea763356332582c5609b7ddbe5','ac0395880c81f8aa14b2757f990fc251621e7cda807adf50c81b0050aa822350');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',21,'event','8c8744a40369b4eac8ca5b3eba1d72fd','2','a690fb136e13cb6d04a9932960ac0424','45bd5dc2af43c55fca424792b722f184e1f973568193a641042f7fb11cc2f0b3');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',22,'event','8c8744a40369b4eac8ca5b3eba1d72fd','3','30351e57d6cce3128dc3c7a77a84c67a','a4271b4322bfc328fbf4a27b238ff61aa970df63bf21757b19c82198ada78380');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',23,'event','8c8744a40369b4eac8ca5b3eba1d72fd','4','b1fe5583c9f5df225cf0f5946b3e9862','7323ee520a9d403b1396c38ec7164092f5dd8f1227569c79e598ef997505aafa');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',24,'event','8c8744a40369b4eac8ca5b3eba1d72fd','5','34f60899a790bb3888d69e7b55b0ac04','83adaaec16ce38436ad0540682dd67f8023d8c0da804052b01db9b76c24901ec');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',25,'request','8c8744a40369b4eac8ca5b3eba1d72fd','r029efb07b6d86f','66559f316d287575d0bf28775ece1a03','d2e913623b53f16237d370f300d08109c2e0a6aac6f5023afa0758ab0f3fc3c0');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',26,'event','8c8744a40369b4eac8ca5b3eba1d72fd','6','70731bed40f5313005bd0579b8413e6a','7984e0c6f155df70d9f6ef39cf3983cb33771ac9bb57d96a1cd2f06d3769d84f');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',27,'event','8c8744a40369b4eac8ca5b3eba1d72fd','7','518bc72d8cd94ed9d5d9fd53370233d0','d5ab6caf92c2fa72ee76a129d00db96c7abfcffb617ac3a7dca70c789827c0df');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',28,'event','8c8744a40369b4eac8ca5b3eba1d72fd','8','6dc71e383bfb7eeaef603532b54c862b','32669be8fc48264c777254e35991a0825eafbbdca4d4aed66e78e72edbfe6866');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',29,'event','8c8744a40369b4eac8ca5b3eba1d72fd','9','22d476caa5d8e3cb945ab49a575f7480','58ca47960330912b7d145efaa0aa4c24f23eeee86a0a322ad226c27b5538ca13');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',30,'event','8c8744a40369b4eac8ca5b3eba1d72fd','10','321ad86155b96a01d3f668114769aa32','121db0881b1807616b80afc988c340fdeb873dcda35fafa86a7795e90b77e8c5');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',31,'event','8c8744a40369b4eac8ca5b3eba1d72fd','11','e09715e3a1648820f7e8fadd01d65433','c51572710090c8f44dce02ed8beecb55b530225c32a6b8c160d4d3eab40dfb8f');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',32,'run','cee1b90befa2fe5349abc835ea819c25','','dd91abf626a9c5b9f0d9c5d66175e16b','5fc86c5eed79a1a12702cb53ae0129298e8d319ceb2daec7d81c0e7b34420dd7');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',33,'event','cee1b90befa2fe5349abc835ea819c25','1','83a00a03b4f19f8567eebcb231757717','baf2f6f7119e1b9ee531d3add30499bbc9635b4e35b42874acc239b4d5d0b8e7');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',34,'event','cee1b90befa2fe5349abc835ea819c25','2','f409a987780280bd75e88e641db67931','77d811ab00576b7a58f797938612b58b94bc463bb554ea1134030a6a75b70cf6');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',35,'event','cee1b90befa2fe5349abc835ea819c25','3','f474b2e71bbb188ef4983e321f248d30','3d2d2f5736a944990b1aff2e01a57f754d8ffd5afee694ed10b9bbf9ad5208e6');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',36,'event','cee1b90befa2fe5349abc835ea819c25','4','05507e43916f4c84c6645750db8b0b17','ff6801738b91fb12bbddc740d7aae93a1c58c5d2312a0d868043bf30d6c972c9');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',37,'event','cee1b90befa2fe5349abc835ea819c25','5','0177dd37a641d31edb3fbbc9c351224a','8a461f3f90538203c431bdd82b80797a4b2ba9d88718b1eda2b740ee536172f2');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',38,'request','cee1b90befa2fe5349abc835ea819c25','rb73bed6be3f17b','f6f7b518a2668c89f0be589aecf5883e','49fa860dc9f9a66de71a9c415b48cdfb0c182df4e71fa0c5c2df41fdb8cebb2d');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',39,'event','cee1b90befa2fe5349abc835ea819c25','6','314c872f0961d165d05f2cd4ca4dab04','fcd2bc5b2d0d3f24cc2f4507d31b4597a9a4139f7ff1fa3058463cfca55e4370');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',40,'event','cee1b90befa2fe5349abc835ea819c25','7','a22afdffce9510a0a918c90b42f3df50','82140cc7195ade5932516381463e3cd083f6044279c194c89106dd72703220d6');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',41,'event','cee1b90befa2fe5349abc835ea819c25','8','3bb5e1effb41dd809794b764647fa65a','4793344788ffa340eeecd2274a762767a9eb84ffd3c2854520a178761862d8fa');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',42,'event','cee1b90befa2fe5349abc835ea819c25','9','5b4fe8f1cb829d42745f72d9259d4d17','673e6e6a69cb96a1f49b95d3c78bc705849c1a775938a4055a2c66311d94960e');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',43,'event','cee1b90befa2fe5349abc835ea819c25','10','20ea0f68e1372c60a5a900953812f72d','d5ad9f8612a6aabb3e362c989847284129ce9736fc3448a1298258062b34972b');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',44,'event','cee1b90befa2fe5349abc835ea819c25','11','717efeed86fd3fc7b837dee26a6dc1a3','0cccd80973d0547c4463df5f681d903291d29b385b3a638d6610a60a28d7c0a2');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',45,'run','3e74514363e81110096819af640b4140','','15c58c0f908f53f4a6b98599641878d2','37e1b40146e41e2aaedbd2b5658509228f65693a9439ac5c34e0d3907f9412ee');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',46,'event','3e74514363e81110096819af640b4140','1','c1d86efe1184a5bc840f7d777bb4ed89','0edc66dd0a4bc2b373dfd307b0df5eb1510b344718ae72d24b449eb64ea9a640');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',47,'event','3e74514363e81110096819af640b4140','2','a19b7118f092cf45c543f124c4ba2739','c1cd77f763a34e4c0a69fd2cb69b1c43e043598a611b81f5a2378e66351aa1cd');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',48,'event','3e74514363e81110096819af640b4140','3','8199ee0940dc1151d2005a2af5d55e6c','bcbfced1ad3b98b082422e031fb25f326fe4b1b26579ea7b3f91a6bc637cc8d9');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',49,'event','3e74514363e81110096819af640b4140','4','90cf3380215023368b9704d251159bea','cc5e9354fdd3bb76521e4e45cccdcc995bcca207abd1bcca9a888579255e029a');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',50,'event','3e74514363e81110096819af640b4140','5','57fe9ba150ab8265c6313a0b5ef5ec9c','32d2b76366ff9b4e9bae01df6d5f0575df52a30725ceba70c6ae166884eca016');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',51,'event','3e74514363e81110096819af640b4140','6','1848ff48e1b099ea7c2e39a19d1d27d2','ebd959f1a6396af09827751142c8a2ffdf169714c3713f01e15ee1c2bd99c362');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',52,'event','3e74514363e81110096819af640b4140','7','98795c02249adf326242191b4e1bdafd','27b96c54e6eb4bb1c9aa169428ce78853985ea643a84397b02e723b3798643e0');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',53,'event','3e74514363e81110096819af640b4140','8','ab66e53b3039f3f1a0db9eb29ebf619f','f14b99d35b9044a217a949cfb91b899074efbbeeaabd50d66da7de98289a6b00');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',54,'event','3e74514363e81110096819af640b4140','9','b57120162a251d1c1e72e69d63f637d2','bda34bca53098df29331c4e3feac4c51c2ed091a335f4d1fd145bd458d323bcb');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',55,'action','','76d4d919-d02a-4f20-81b8-787360023799','d38bfeef564117cbaf22d0e8213a5370','54923b54b6055429040a106b573df40b0dbb27dfd1346ab234d1f44ff90f15b4');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',56,'outcome','','76d4d919-d02a-4f20-81b8-787360023799','928e4a613ea542c36d930a49517e9e45','4c93b6aac2f65a0a9a1e0d847fd1d860acd8d87deaa65f4ed5c317d084aae312');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',57,'event','3e74514363e81110096819af640b4140','10','373066d3d8b5983945be3c752f99b5dd','cb34060bbe2358dbcbb2a0dabf57fbe7cd3a876e7fa8dcf64973598ec8016365');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',58,'event','3e74514363e81110096819af640b4140','11','1acd1767c7c7c9609e19fbe369ef839c','75bd3bf8bb2bc72beabfae052a57300748b9d320ce27d438757ac83a9074fa3d');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',59,'event','3e74514363e81110096819af640b4140','12','b9142b37efe57ef0b78b7128ef9e4510','6201bcdb50a6ee692952b150d1e2ad3dc24a7ad14d4680e678a7565be153ecb9');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',60,'event','3e74514363e81110096819af640b4140','13','ff947b5027fb1d2e6d28baf4b1f710a4','4fc86728d355123a4d39ec0177cbefacc8705284fa817d4d5858137280dc2676');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',61,'done report','','76d4d919-d02a-4f20-81b8-787360023799','2522c4ba30f38824e0f442844eb9042a','8cead8d2499f8ba105d50cd62baa439ffc3800db9097cc632367106638913771');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',62,'approval','b5b9a50dc9a2c0b237a02b7ba7339ba0','r3aadde8c9321d7 0','3f031bac91f6100fb75462e699e3ec07','a86e9da2d5809802696a7e3441387af3b53b574431770e7a72e14788b7b6fb1a');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',63,'run','0d0f27c03bd1a139523043e954500f57','','8fb5c74c074189d2e8a0812099f8c8a1','7e7762ccfc401ccbb8de1f2847e055ee9635508abb8ee5aef8a45fcbbbcddef1');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',64,'event','0d0f27c03bd1a139523043e954500f57','1','18f7998395cb753c6d8b7d19822a8ccf','99aae4cc0913b29e7d4586a0554ef34da69ce2fda9aec47970931c80c480a42c');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',65,'event','0d0f27c03bd1a139523043e954500f57','2','800d4cfa355edd9fabf974b3b8d3c59a','a34be5b3e295daf08d44ace1253995b1beea41f07ea34c5223a12435f69174fd');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',66,'event','0d0f27c03bd1a139523043e954500f57','3','bcfeb75487ea4fda40368c0748955750','795310d61e1a2276ded4b81ef535570f5e3781f44027440a379fb5ce63f0caa2');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',67,'answer','cee1b90befa2fe5349abc835ea819c25','rb73bed6be3f17b','91130d0523301ff018459a15510e7c15','c8a6fa5f86c2d188fedc8cd76ba3be185d2b44f832c38b85d49716989712b5a0');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',68,'event','0d0f27c03bd1a139523043e954500f57','4','9b779c9d9ff6a63b12f49c21ddf24bc9','319776996c02188380b6c4ce59fefcd794509538a178a3bc92775c8d4594dbc4');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',69,'event','cee1b90befa2fe5349abc835ea819c25','12','79701499e8ce57402e3375893413c8c6','becd129a614adca1c6346a87b24fecab7681eb043990e79ccc54ff4bafc3d83a');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',70,'event','cee1b90befa2fe5349abc835ea819c25','13','5b0046dc09a7d61723a6b1143af29d77','300f2f9e1801a9183c32249e07a4db18a1fec0abc5df4cc2ba33442c97fcaf65');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',71,'event','cee1b90befa2fe5349abc835ea819c25','14','8c9f94d8bcd39ff0cb14ea0285f7088d','03fb01f1f087c7cfb6bf15dbd948cdcb2f3593429bfe4704587d911e0b93d91f');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',72,'event','cee1b90befa2fe5349abc835ea819c25','15','d67161cf142d398356b2754c8163a6d4','f9bce11b80047208cdc5c1abcb328a7f0417000eecfddd57ddc879abef76532f');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',73,'action','','8920f7cc-6efc-492f-8515-e34e423e5b4b','608c1202050ca2d17ac98054f5720402','006fd756fb15b7e3cfe1a53ad093a2727f99d17100f5c3a3dacfb5a8405e3eb2');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',74,'outcome','','8920f7cc-6efc-492f-8515-e34e423e5b4b','90410e20dcfa5ef8643661576dde3187','820983ba7c02a3fb71c591624da0b9821703a1405fc73682c6c52b964170b6ee');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',75,'event','cee1b90befa2fe5349abc835ea819c25','16','588a62f98433a12ae7695915ad0909a2','c952c0a95d2f3a137259bc1d7e8df00b43d17d22fff7d8e47b3578108d162322');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',76,'outcome','','8920f7cc-6efc-492f-8515-e34e423e5b4b','4d406d4336c556c3ab2b1bf1fcc424b2','34e44aa7be3b53b95f4c7df2a1140fccf2ef020f2ec69e4f589b95e7b08c2d42');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',77,'event','cee1b90befa2fe5349abc835ea819c25','17','f4f18e216ee3c463271cca34dfced45a','4b6b2b28bebd1edd97375d2273fdc5505a7016457a2617f3fe41b8e291ee386c');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',78,'event','cee1b90befa2fe5349abc835ea819c25','18','7de76454a25ef47e96d1b975f13af7cc','b2cdcbcdb4f35e7807fb568254c0a496535e93b632720af61947deb4c86516d5');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',79,'event','cee1b90befa2fe5349abc835ea819c25','19','855a630d9bef58b312c8d3284248a52f','f6e8f54a0ff75e9696bd656ccd9175a6afbbf1011668bdebc864192286a344d3');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',80,'event','cee1b90befa2fe5349abc835ea819c25','20','5e546cfd0b8ba33ff69d72a218ae13f5','ca77f71d2e78470c44bb16a7c3b32cbff0dc514d5696955a2d80e66876fcd9f1');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',81,'event','cee1b90befa2fe5349abc835ea819c25','21','7ce91dba83c56f8d2c747c52698cadeb','28f4d7deb16c49eac19760274e0ca774572442b043ddd103d95c2c9253e635d0');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',82,'event','cee1b90befa2fe5349abc835ea819c25','22','e9dd9f7effef98cc8f41ab5c6965a75f','9e2c84fef3f7e5d1491d859451c924f7a2e238777485f7c1c548ba554dca7d68');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',83,'event','cee1b90befa2fe5349abc835ea819c25','23','8d79c03f9a9191de583d4f12ee367c09','4e90ae73d7c9b061686a937891f834ce760b933e0af570d4b67b7b2278f2cf82');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',84,'event','cee1b90befa2fe5349abc835ea819c25','24','97ea858f2194cd740e7666f804337ac3','767458aeb26f28705f69b9a308e8506c97e86aa2f1cf8f219ec1eaddc2085d8d');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',85,'run','10f4d3228b47a829b11e586f6be1d1da','','49d7b0a572df39d7dafa26e86c355370','0f2104b6eccdee3f9f908d9f7d05ac264caecdc9ed0bc3539ee9a409e9f9df7d');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',86,'event','10f4d3228b47a829b11e586f6be1d1da','1','e7bb5adba57b6c635425790ec76439d2','c4a8cfed95e3a72ba49aa451404a07f3bc6d024b2d121104bd798c26009bf4a5');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',87,'event','10f4d3228b47a829b11e586f6be1d1da','2','964e161b70a42c2bfe1b8a65b3cb7f95','0bbfad8f9114bd9a18319f8e134ad888e0b63fa806dd6d469bfbd9f19ae571c5');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',88,'event','10f4d3228b47a829b11e586f6be1d1da','3','27f529b0f65aeb7c5669cd7b2230099e','fd9a985932e70f100231918d0e10ecdf8bf608104b447d96dc33092b2d25853f');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',89,'event','10f4d3228b47a829b11e586f6be1d1da','4','cf803f54c5c19045ca7b1d2b0de31a79','e02cb6ca844d27a119dbe4621c8cec9d280d327b63c8673bbb23288b56c759f3');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',90,'event','10f4d3228b47a829b11e586f6be1d1da','5','1811cde68bfe9e25b1415170d6ec8d34','a8f4ff191703ad49c351fca52a26d59a54644819534dd11e8f24ea95e446e6e2');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',91,'action','','c82f5ee3-9410-472c-bc9d-aab45996218a','6dd5a2a5d1a6c49754c21957b83c5456','2e3015209156dc23955bb8a455ebeafad39eae1748449dcd49926d3a55758f4f');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',92,'outcome','','c82f5ee3-9410-472c-bc9d-aab45996218a','ac617bbde0207325b056c7276d51c5db','26ead0430ccedfc5b33a74fb86ebe006a6beb11d3ba1b1bf152cf9d5ab4e92bc');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',93,'event','10f4d3228b47a829b11e586f6be1d1da','6','f7d7bb8a691b1e600f90a52d61a1bc3c','25d9931ac2a824a5704010f78722c2149990c7f02118cc8cccd377d856b438ed');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',94,'outcome','','c82f5ee3-9410-472c-bc9d-aab45996218a','b3e7a0d9118a0ecaa12b5ffa4af04116','e619b3e174b5bce606242a4801f4f50fa66a804b5506885309237e39c1268c22');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',95,'event','10f4d3228b47a829b11e586f6be1d1da','7','0e7354a3bbfdb9e588e3d012d43aad95','ea20c79d7e3c041ea979976cf09d6c9bb349fba3fcd9b445dbbdeda405551d87');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',96,'event','10f4d3228b47a829b11e586f6be1d1da','8','7d95afd6d0cc340594056efa7e316631','693053938e58b5831f27962192338b476f576a84a6a8aaa5fa2e65b426d9ea26');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',97,'event','10f4d3228b47a829b11e586f6be1d1da','9','e5979b822cfc23a563586e345769e5c9','6e1909f21ad15eaf72bbd72ae0dddb9f75aafdf0f33c5e83f94a8b12faa50ca5');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',98,'run','0933082af96375c41a8efcb39f410fbf','','b4419f9ead2964adc4e0caf221057b79','307d5a8e82302a82e74bb5c1f654240c4081dd7e84a2acc2afee1c09c98141f4');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',99,'event','0933082af96375c41a8efcb39f410fbf','1','a635c0a2bafc8ebc2cb42bf05cbff488','e943733f370b75acc150ab86f2b0f6c9f8e274a92d187d971ec08121620bd85c');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',100,'event','0933082af96375c41a8efcb39f410fbf','2','b3f1c637af7bbb1a895ec6fe87656252','95d680ce66eeb27a67fdb0f0f7be83323eafda7187d0652ec653bb7c3f7b8835');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',101,'request','0933082af96375c41a8efcb39f410fbf','r4b4386f4cf8bb5','d254024045e31d0a9fb739f343155e63','aa7365018d54ac93bd4fffbd50f3cbefcf2333fc2e0ef5e416e7d0aefe93b544');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',102,'event','0933082af96375c41a8efcb39f410fbf','3','fb357d18f3fb01be86dd81318f0708f6','191f9864284b38a29df2189921bc6614395f43eab46e726aa94ca9ba2e1119de');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',103,'event','0933082af96375c41a8efcb39f410fbf','4','37fda5b1b1f8f9969d18dc59e5e6eb1c','fb5f2d7188367c96d51978fab52e74a6d878b3ae5b984d26ce83cee9ad22b5e3');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',104,'event','0933082af96375c41a8efcb39f410fbf','5','7d953e83098f1374fa39eda3fd9b2aa9','f6923525c4c490537c559c34286a7f5acb5fb2dde44bebf3bf4744e07ce634aa');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',105,'event','0933082af96375c41a8efcb39f410fbf','6','83cacc3b25438a6e56dacd8e021dda48','0923cf7fc6a3495912901bdd1afad118fada1e7f16acc119b149e314d3c38317');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',106,'event','0933082af96375c41a8efcb39f410fbf','7','d05b65a7a0e79927ff2c787fa1dc0832','e78fbb19bfb72956bfc5bba7a60c004e9e5209833f10970edda15c80757f1b6b');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',107,'approval','0933082af96375c41a8efcb39f410fbf','r4b4386f4cf8bb5 0','9eeb97045042fd2f3dd1d5b72e364610','eef15e1b46f5391b6185955914b5ba054ab44975b465577cabd3d915f0596306');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',108,'answer','0933082af96375c41a8efcb39f410fbf','r4b4386f4cf8bb5','f4153f527f8c0ed565497f504f0159ca','8b0508c2c8f69202a3d7947053510341d51f7e391217afa0ce65d3e87d1419b9');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',109,'run','5cd7c42cf5f8323bef11a6bc4468952f','','6f641927273f4cbdbf040b6ff884fcec','c0f24dddd092245c3a1f26a89da9039ccaad26ce8074f7b4e16fae9c41a153a5');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',110,'event','5cd7c42cf5f8323bef11a6bc4468952f','1','a55c95e5d10a93657d3ba37885872f27','8e89db996d8ec0defd7f42fee56e536d995408b96d67cb2685325da31dda4fcd');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',111,'event','5cd7c42cf5f8323bef11a6bc4468952f','2','234ff8b13d083629a616829e98d1375d','76f26841c95cb81d979cbe8af9bae1da227ff2536930af0ab19f8bce53303205');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',112,'request','5cd7c42cf5f8323bef11a6bc4468952f','r2b9a3e57da7b8b','dad59b9e7ecb88972ef094536d2d9666','e5f20ef609b0d25f7748909e03940f7f11a3f8fb090e6619da84aaa4e17fc659');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',113,'event','5cd7c42cf5f8323bef11a6bc4468952f','3','0d66f5adfdf07cb788192e3fbd782223','cb057f7e9456b7a4419eeab90350ec3aef097940e822f784dbe70306b68fb79e');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',114,'event','5cd7c42cf5f8323bef11a6bc4468952f','4','775f6252989f490ef40f91d0d179735f','ecec37ce56c70041a48fbd5c105a46454b1dafdd9fbfa602094a03e49790221e');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',115,'event','5cd7c42cf5f8323bef11a6bc4468952f','5','f2fd463d970b468f8cd6bba056590f3d','460eec3e5d55976c7bde53629293c4036af85539256f2f1b55a6e8af38d6afc6');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',116,'event','5cd7c42cf5f8323bef11a6bc4468952f','6','b8bac5995933358b60854311812fe52e','aec1c92e8f3fe2fc88075b370d1e0369f48c4a36677aae8da8913629c3b2b759');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',117,'event','5cd7c42cf5f8323bef11a6bc4468952f','7','fb360916d21db712b491de565802f6d0','6b675eb9ce25135298ce873f3868b8a87f23739a9bab91c6c605826143f9be04');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',118,'conversation stop','','c5d282f142a200df29a079d4a92c3400','fcc6ea3507e4f07dd48a18499c5b65c6','5942440f0e96e73250c81fb0add9510ecd60c2ed20f1f668bf2fb99f85ef2796');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',119,'stop','5cd7c42cf5f8323bef11a6bc4468952f','','817e82c0060403280a51c9b3d8c2e48d','e47a4b0e9c5a4cc22826ca75552d0587b166aaf382e1aaf88e399894ce7e7895');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',120,'event','5cd7c42cf5f8323bef11a6bc4468952f','8','b6b5e86bc08f047847315ecef64c35a2','3654ef40c28b1881dd633cd66e834a1efe253627c384cb5765785ef926ed9414');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',121,'event','5cd7c42cf5f8323bef11a6bc4468952f','9','6dd1fee140a8643e5e53133daddab94d','a6c83aacd3967490813988834af2d94b9237075d411c30241ef5727edc691e56');
INSERT INTO "links" VALUES('7898076b43301bd8af836c44e2680fed',122,'event','5cd7c42cf5f8323bef11a6bc4468952f','10','d94c4a6da7c97810ae730f5ccca31cc1','1bcae4c7a3ff51c829a4a39cb3989b1a088e8423efdf4a28d0feeff3156d1574');
CREATE TABLE notes (
    scope TEXT NOT NULL, name TEXT NOT NULL, text TEXT NOT NULL, updated DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (scope, name)
);
CREATE TABLE paths (
    action TEXT NOT NULL, path TEXT NOT NULL, entries BIGINT NOT NULL, use SMALLINT NOT NULL,
    PRIMARY KEY (action, path)
) WITHOUT ROWID;
INSERT INTO "paths" VALUES('cancel','',1,0);
INSERT INTO "paths" VALUES('cancel','order',1,0);
INSERT INTO "paths" VALUES('refund','',1,0);
INSERT INTO "paths" VALUES('refund','amount',1,3);
INSERT INTO "paths" VALUES('refund','order',1,1);
INSERT INTO "paths" VALUES('transfer','',1,0);
INSERT INTO "paths" VALUES('transfer','order',1,0);
CREATE TABLE policies (digest TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO "policies" VALUES('0cb41cb1428b7666d9a02d8ca7fccd5ed1260555a0e03dde04c8c747a9c98efa','
span = "conversation"

[actions.refund]
let.order = "lookup(order=args.order)"
args.amount = { ask_above = 100, total = { max = "order.total", per = ["order"] } }
approvers = { role = "finance", count = 2 }

[actions.cancel]
confirm = "Cancel {args.order}?"

[actions.transfer]
');
CREATE TABLE reports (
    key TEXT NOT NULL, verdict TEXT NOT NULL, run BIGINT NOT NULL, body TEXT NOT NULL, waiting SMALLINT NOT NULL,
    PRIMARY KEY (key, verdict)
);
INSERT INTO "reports" VALUES('76d4d919-d02a-4f20-81b8-787360023799','done',4,'{"key":"76d4d919-d02a-4f20-81b8-787360023799","verdict":"done","when":1800000000.0,"value":"transfer-1"}',1);
CREATE TABLE requests (
    id TEXT PRIMARY KEY, run BIGINT NOT NULL, seq BIGINT NOT NULL, subject TEXT NOT NULL,
    expires DOUBLE PRECISION, answer TEXT, open SMALLINT NOT NULL DEFAULT 1
, changed DOUBLE PRECISION);
INSERT INTO "requests" VALUES('r3aadde8c9321d7',1,11,'call',1800086400.0,NULL,1,1800000000.0);
INSERT INTO "requests" VALUES('r029efb07b6d86f',2,10,'call',1800086400.0,NULL,1,1800000000.0);
INSERT INTO "requests" VALUES('rb73bed6be3f17b',3,10,'call',1800086400.0,'{"request":"rb73bed6be3f17b","verdict":"approve","when":1800000000.0,"by":"the user"}',0,1800000000.0);
INSERT INTO "requests" VALUES('r4b4386f4cf8bb5',7,6,'call',1800086400.0,'{"request":"r4b4386f4cf8bb5","verdict":"approve","when":1800000000.0,"by":"grace","approvers":[{"name":"ada","roles":["finance"],"when":1800000000.0},{"name":"grace","roles":["finance"],"when":1800000000.0}]}',1,1800000000.0);
INSERT INTO "requests" VALUES('r2b9a3e57da7b8b',8,6,'call',1800086400.0,NULL,0,1800000000.0);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, scope TEXT, conversation TEXT, origin TEXT,
    task TEXT NOT NULL DEFAULT '', status TEXT NOT NULL DEFAULT 'running', reason TEXT NOT NULL DEFAULT '',
    created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
    steps BIGINT NOT NULL DEFAULT 0, input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0, usd TEXT,
    fence BIGINT NOT NULL DEFAULT 1, stop TEXT
, stopped DOUBLE PRECISION, reported SMALLINT NOT NULL DEFAULT 0, tally TEXT, tallied SMALLINT NOT NULL DEFAULT 0, indexed BIGINT NOT NULL DEFAULT 0);
INSERT INTO "runs" VALUES(1,'half-approved','agent','ann','half-approved',NULL,'half-approved','waiting','approval',1800000000.0,1800000000.0,1,33,12,NULL,1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(2,'confirming','agent','ann','confirming',NULL,'confirming','waiting','confirmation',1800000000.0,1800000000.0,1,33,8,NULL,1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(3,'confirmed','agent','ann','confirmed',NULL,'confirmed','completed','answer',1800000000.0,1800000000.0,2,87,9,NULL,2,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(4,'settled','agent','ann','settled',NULL,'settled','waiting','pending',1800000000.0,1800000000.0,1,32,7,NULL,1,NULL,NULL,1,NULL,0,0);
INSERT INTO "runs" VALUES(5,'434c5c7e4c69c92a','agent','ann','confirmed',NULL,'yes','completed','answer',1800000000.0,1800000000.0,0,0,0,'0',1,NULL,NULL,0,NULL,0,-1);
INSERT INTO "runs" VALUES(6,'18b8bae2e67d747d','gate','ann','gate-paid',NULL,'refund {"order": "gate-paid", "amount": 90}','completed','answer',1800000000.0,1800000000.0,0,0,0,'0',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(7,'6fac901026fb799c','gate','ann','gate-approved',NULL,'refund {"order": "gate-approved", "amount": 150}','waiting','approval',1800000000.0,1800000000.0,0,0,0,'0',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(8,'3eb9bccffc7ff31a','gate','ann','gate-stopped',NULL,'refund {"order": "gate-stopped", "amount": 150}','stopped','operator',1800000000.0,1800000000.0,0,0,0,'0',2,'{"by":"ops","why":"fraud"}',1800000000.0,0,NULL,0,0);
CREATE TABLE settings (name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name, value));
INSERT INTO "settings" VALUES('salt','7898076b43301bd8af836c44e2680fed');
INSERT INTO "settings" VALUES('audit','a321098ae1f38dd29149142d7beb4ac0184f220850ef1ee7dc905e3c7658d1df');
CREATE TABLE spend (
    run BIGINT NOT NULL, seq BIGINT NOT NULL, path TEXT NOT NULL, scope TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL, usd TEXT NOT NULL, PRIMARY KEY (run, seq)
);
CREATE TABLE stopped_conversations (conversation TEXT PRIMARY KEY, scope TEXT NOT NULL, stop TEXT NOT NULL);
INSERT INTO "stopped_conversations" VALUES('c5d282f142a200df29a079d4a92c3400','9a2a2fafc8df5bb0ca7bc4d27b866419','{"by":"ops","why":"fraud"}');
CREATE TABLE tombstones (name TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL);
CREATE TABLE windows (
    name TEXT NOT NULL, scope TEXT NOT NULL, path TEXT NOT NULL, lasting SMALLINT NOT NULL,
    since DOUBLE PRECISION NOT NULL, amount TEXT NOT NULL, unknown BIGINT NOT NULL,
    PRIMARY KEY (name, scope, path, lasting)
) WITHOUT ROWID;
CREATE INDEX runs_by_status ON runs (status, id);
CREATE INDEX runs_by_scope ON runs (scope, id) WHERE scope IS NOT NULL;
CREATE INDEX runs_by_conversation ON runs (conversation, id) WHERE conversation IS NOT NULL;
CREATE INDEX requests_open ON requests (run) WHERE open = 1;
CREATE INDEX actions_by_time ON actions (action, settled);
CREATE INDEX actions_by_scope ON actions (action, scope, settled);
CREATE INDEX actions_by_run ON actions (run);
CREATE INDEX arguments_by_mark ON arguments (mark);
CREATE INDEX actions_by_fingerprint ON actions (conversation, fingerprint) WHERE conversation IS NOT NULL;
CREATE INDEX actions_by_asked ON actions (conversation, asked) WHERE asked IS NOT NULL;
CREATE INDEX actions_open ON actions (conversation) WHERE conversation IS NOT NULL AND settled = 1e18;
CREATE INDEX reports_by_run ON reports (run);
CREATE INDEX reports_waiting ON reports (key) WHERE waiting = 1;
CREATE INDEX spend_by_time ON spend (at);
CREATE INDEX spend_by_scope ON spend (scope, at);
CREATE INDEX attachments_by_digest ON attachments (digest);
CREATE INDEX approvals_by_run ON approvals (run);
CREATE INDEX requests_by_time ON requests (changed, id);
CREATE INDEX requests_waiting ON requests (changed, run, seq, expires) WHERE open = 1 AND answer IS NULL;
CREATE INDEX runs_untallied ON runs (id) WHERE tallied = 0 AND status <> 'running';
CREATE INDEX runs_to_index ON runs (conversation, coalesce(scope, '')) WHERE conversation IS NOT NULL AND indexed >= 0;
CREATE INDEX runs_waiting ON runs (conversation, coalesce(scope, ''))
    WHERE conversation IS NOT NULL AND status = 'waiting';
CREATE INDEX facts_by_tool ON facts (talk, kind_of, tool, marked);
CREATE INDEX facts_by_read ON facts (talk, read);
CREATE INDEX fact_marks_by_run ON fact_marks (run, seq);
CREATE INDEX calls_by_told ON calls (tool, told);
CREATE INDEX calls_by_run ON calls (run);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',8);
COMMIT;
