PRAGMA journal_mode = wal;
PRAGMA application_id = 1397900884;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE actions (
    key TEXT PRIMARY KEY, run BIGINT NOT NULL, action TEXT NOT NULL, scope TEXT NOT NULL,
    settled DOUBLE PRECISION NOT NULL
, begun DOUBLE PRECISION, conversation TEXT, fingerprint TEXT, asked TEXT);
INSERT INTO "actions" VALUES('ffe4605a-56f8-4d7e-acce-c3aaf580d1d6',1,'refund','1e2a77f093719183c13d75cf05a6093e',1800000000.0,1800000000.0,NULL,NULL,NULL);
INSERT INTO "actions" VALUES('8e65a742-adea-4ec5-8bcf-110d97cdc477',2,'refund','1e2a77f093719183c13d75cf05a6093e',1800000000.0,1800000000.0,NULL,NULL,NULL);
INSERT INTO "actions" VALUES('a52c4014-ba67-43e9-9aba-7b794b148369',7,'refund','1e2a77f093719183c13d75cf05a6093e',1.0e+18,1800000000.0,NULL,NULL,NULL);
INSERT INTO "actions" VALUES('a84c8364-e822-4b88-b399-d38559eea281',8,'post','1e2a77f093719183c13d75cf05a6093e',1.0e+18,1800000000.0,NULL,NULL,NULL);
INSERT INTO "actions" VALUES('d151d6d5-17c2-4f78-bd13-ca7d552cce12',17,'refund','1e2a77f093719183c13d75cf05a6093e',1.0e+18,1800000000.0,NULL,NULL,NULL);
CREATE TABLE approvals (
    request TEXT NOT NULL, number BIGINT NOT NULL, run BIGINT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (request, number)
);
CREATE TABLE arguments (
    key TEXT NOT NULL, path TEXT NOT NULL, mark TEXT NOT NULL, amount TEXT, lost SMALLINT NOT NULL DEFAULT 0, PRIMARY KEY (key, mark)
);
INSERT INTO "arguments" VALUES('ffe4605a-56f8-4d7e-acce-c3aaf580d1d6','order','7b1c4cf2c3aaebb743c8fd0d2f67d68a',NULL,1);
INSERT INTO "arguments" VALUES('ffe4605a-56f8-4d7e-acce-c3aaf580d1d6','amount','2e55324dc0baa74b5935da3f87836934','40',0);
INSERT INTO "arguments" VALUES('8e65a742-adea-4ec5-8bcf-110d97cdc477','order','bb36c563ef1e7981b37e97386caa2c9d',NULL,1);
INSERT INTO "arguments" VALUES('8e65a742-adea-4ec5-8bcf-110d97cdc477','amount','0b243eeb81c2903bf247ddbf278015e5','60.25',0);
INSERT INTO "arguments" VALUES('a52c4014-ba67-43e9-9aba-7b794b148369','order','fa7d5f6aa257cc6fb580c5c437dff63a',NULL,1);
INSERT INTO "arguments" VALUES('a52c4014-ba67-43e9-9aba-7b794b148369','amount','eabe74a3dfc1c021a089a0ff80180399','10',0);
INSERT INTO "arguments" VALUES('a84c8364-e822-4b88-b399-d38559eea281','order','68f57435ce8ded7107b0608d62cb5d9a',NULL,1);
INSERT INTO "arguments" VALUES('d151d6d5-17c2-4f78-bd13-ca7d552cce12','order','b8f0b83976b8233fe30a3d953c351487',NULL,1);
INSERT INTO "arguments" VALUES('d151d6d5-17c2-4f78-bd13-ca7d552cce12','amount','8cac43cb2faaad94f9be9dfeafafc82c','20',0);
CREATE TABLE attachments (run BIGINT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (run, digest));
CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE calls (
    tool TEXT NOT NULL, arguments TEXT NOT NULL, call_id TEXT NOT NULL, run BIGINT NOT NULL,
    told DOUBLE PRECISION NOT NULL, PRIMARY KEY (tool, arguments, call_id, run)
) WITHOUT ROWID;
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
INSERT INTO "events" VALUES(2,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"2644b52a0ea425f7b51fbad4ae9afd27","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(2,2,1800000000.0,'','Tasked','{"text":"Refund paid"}');
INSERT INTO "events" VALUES(2,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(2,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(2,5,1800000000.0,'','Prompted','{"model":"scripted","input":1255,"output":4096,"usd":"0.065205"}');
INSERT INTO "events" VALUES(2,6,1800000000.0,'','Charged','{"tokens":{"input":31,"output":10},"usd":"0.000243"}');
INSERT INTO "events" VALUES(2,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_90f8246f0cb81867","name":"refund","arguments":"{\"order\":\"paid\",\"amount\":\"60.25\"}"}]}');
INSERT INTO "events" VALUES(2,8,1800000000.0,'','Evaluated','{"call":"call_90f8246f0cb81867","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"decimals":["amount"]}');
INSERT INTO "events" VALUES(2,9,1800000000.0,'','Judged','{"moment":"call","call":"call_90f8246f0cb81867"}');
INSERT INTO "events" VALUES(2,10,1800000000.0,'','Intended','{"call":"call_90f8246f0cb81867","key":"8e65a742-adea-4ec5-8bcf-110d97cdc477","args":{"order":"paid","amount":"60.25"},"fingerprint":"b06ed6b6c0553005e0da7837591cd8af","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.017091244}}');
INSERT INTO "events" VALUES(2,11,1800000000.0,'','Saved','{"call":"call_90f8246f0cb81867","facts":{"transfer":"transfer-paid"}}');
INSERT INTO "events" VALUES(2,12,1800000000.0,'','Attempted','{"call":"call_90f8246f0cb81867","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.017091244}}');
INSERT INTO "events" VALUES(2,13,1800000000.0,'','Checked','{"call":"call_90f8246f0cb81867","finding":"done"}');
INSERT INTO "events" VALUES(2,14,1800000000.0,'','Settled','{"call":"call_90f8246f0cb81867","key":"8e65a742-adea-4ec5-8bcf-110d97cdc477","done":true}');
INSERT INTO "events" VALUES(2,15,1800000000.0,'','Observed','{"call":"call_90f8246f0cb81867","text":"transfer-paid","kind":"action"}');
INSERT INTO "events" VALUES(2,16,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(2,17,1800000000.0,'','Prompted','{"model":"scripted","input":123,"output":4096,"usd":"0.061809"}');
INSERT INTO "events" VALUES(2,18,1800000000.0,'','Charged','{"tokens":{"input":34,"output":3},"usd":"0.000147"}');
INSERT INTO "events" VALUES(2,19,1800000000.0,'','Replied','{"kind":"answer","text":"Refunded."}');
INSERT INTO "events" VALUES(2,20,1800000000.0,'','Judged','{"moment":"output"}');
INSERT INTO "events" VALUES(2,21,1800000000.0,'','Ended','{"status":"completed","reason":"answer"}');
INSERT INTO "events" VALUES(3,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"ef70ebb0801c101df4cd601c23bdc340","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(3,2,1800000000.0,'','Tasked','{"text":"Refund asking"}');
INSERT INTO "events" VALUES(3,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(3,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(3,5,1800000000.0,'','Prompted','{"model":"scripted","input":1257,"output":4096,"usd":"0.065211"}');
INSERT INTO "events" VALUES(3,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":10},"usd":"0.000246"}');
INSERT INTO "events" VALUES(3,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_3fcf0e2db194bb07","name":"refund","arguments":"{\"order\":\"asking\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(3,8,1800000000.0,'','Evaluated','{"call":"call_3fcf0e2db194bb07","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"asking","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(3,9,1800000000.0,'','Judged','{"moment":"call","call":"call_3fcf0e2db194bb07","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(3,10,1800000000.0,'','Requested','{"id":"r9d6dd569023ff9","about":"call","action":"refund","args":{"order":"asking","amount":"150"},"why":"amount is 150, above 100","call":"call_3fcf0e2db194bb07","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"3132a863162b51653fb18603b0736e8b","exact":{"given":{"order":"asking","amount":150}},"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(3,11,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(4,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"9ec24a61308eafdafab65b718718b81e","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(4,2,1800000000.0,'','Tasked','{"text":"Refund approved"}');
INSERT INTO "events" VALUES(4,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(4,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(4,5,1800000000.0,'','Prompted','{"model":"scripted","input":1259,"output":4096,"usd":"0.065217"}');
INSERT INTO "events" VALUES(4,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":10},"usd":"0.000246"}');
INSERT INTO "events" VALUES(4,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_17c41f75bc7f6808","name":"refund","arguments":"{\"order\":\"approved\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(4,8,1800000000.0,'','Evaluated','{"call":"call_17c41f75bc7f6808","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"approved","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(4,9,1800000000.0,'','Judged','{"moment":"call","call":"call_17c41f75bc7f6808","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(4,10,1800000000.0,'','Requested','{"id":"r703fca68fe33e0","about":"call","action":"refund","args":{"order":"approved","amount":"150"},"why":"amount is 150, above 100","call":"call_17c41f75bc7f6808","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"6fd38ccf7b8046a7515db3344d738069","exact":{"given":{"order":"approved","amount":150}},"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(4,11,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(5,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"d4257cef8afe3a52e545e01824f91aff","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(5,2,1800000000.0,'','Tasked','{"text":"Refund rejected"}');
INSERT INTO "events" VALUES(5,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(5,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(5,5,1800000000.0,'','Prompted','{"model":"scripted","input":1259,"output":4096,"usd":"0.065217"}');
INSERT INTO "events" VALUES(5,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":10},"usd":"0.000246"}');
INSERT INTO "events" VALUES(5,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_29582bb12f893ab3","name":"refund","arguments":"{\"order\":\"rejected\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(5,8,1800000000.0,'','Evaluated','{"call":"call_29582bb12f893ab3","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"rejected","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(5,9,1800000000.0,'','Judged','{"moment":"call","call":"call_29582bb12f893ab3","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(5,10,1800000000.0,'','Requested','{"id":"rad81a5c0fffe0b","about":"call","action":"refund","args":{"order":"rejected","amount":"150"},"why":"amount is 150, above 100","call":"call_29582bb12f893ab3","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"cf15a82f8d89600b865fcc8e0d7e913f","exact":{"given":{"order":"rejected","amount":150}},"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(5,11,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(6,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"78edabdb5b40c485ebe61f37b786471d","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(6,2,1800000000.0,'','Tasked','{"text":"Refund called-off"}');
INSERT INTO "events" VALUES(6,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(6,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(6,5,1800000000.0,'','Prompted','{"model":"scripted","input":1261,"output":4096,"usd":"0.065223"}');
INSERT INTO "events" VALUES(6,6,1800000000.0,'','Charged','{"tokens":{"input":33,"output":11},"usd":"0.000264"}');
INSERT INTO "events" VALUES(6,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_8a6d02532ebf6ea8","name":"refund","arguments":"{\"order\":\"called-off\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(6,8,1800000000.0,'','Evaluated','{"call":"call_8a6d02532ebf6ea8","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"called-off","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(6,9,1800000000.0,'','Judged','{"moment":"call","call":"call_8a6d02532ebf6ea8","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(6,10,1800000000.0,'','Requested','{"id":"rdc2bfcd66c8faf","about":"call","action":"refund","args":{"order":"called-off","amount":"150"},"why":"amount is 150, above 100","call":"call_8a6d02532ebf6ea8","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"fc4143de715b3c92e408cae04cf7a5be","exact":{"given":{"order":"called-off","amount":150}},"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(6,11,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(7,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"e46207e28505f3ffa2acf85a1637d582","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(7,2,1800000000.0,'','Tasked','{"text":"Refund pending"}');
INSERT INTO "events" VALUES(7,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(7,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(7,5,1800000000.0,'','Prompted','{"model":"scripted","input":1258,"output":4096,"usd":"0.065214"}');
INSERT INTO "events" VALUES(7,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":10},"usd":"0.000246"}');
INSERT INTO "events" VALUES(7,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_121284829fa1588d","name":"refund","arguments":"{\"order\":\"pending\",\"amount\":10}"}]}');
INSERT INTO "events" VALUES(7,8,1800000000.0,'','Evaluated','{"call":"call_121284829fa1588d","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"pending","amount":"10"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(7,9,1800000000.0,'','Judged','{"moment":"call","call":"call_121284829fa1588d"}');
INSERT INTO "events" VALUES(7,10,1800000000.0,'','Intended','{"call":"call_121284829fa1588d","key":"a52c4014-ba67-43e9-9aba-7b794b148369","args":{"order":"pending","amount":"10"},"fingerprint":"afc0d1307dec09a2abde3817f296c8e5","exact":{"given":{"order":"pending","amount":10}},"uptime":{"boot":"85d7bbc1-db26","seconds":1723023.017091244}}');
INSERT INTO "events" VALUES(7,11,1800000000.0,'','Saved','{"call":"call_121284829fa1588d","facts":{"transfer":"transfer-pending"}}');
INSERT INTO "events" VALUES(7,12,1800000000.0,'','Attempted','{"call":"call_121284829fa1588d","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.017091244}}');
INSERT INTO "events" VALUES(7,13,1800000000.0,'','Checked','{"call":"call_121284829fa1588d","finding":"pending"}');
INSERT INTO "events" VALUES(7,14,1800000000.0,'','Ended','{"status":"waiting","reason":"pending","message":"refund is not confirmed yet"}');
INSERT INTO "events" VALUES(8,1,1800000000.0,'','Started','{"agent":"agent","kind":"agent","digest":"b97976a2a1928b8176b6f273f52f5575","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(8,2,1800000000.0,'','Tasked','{"text":"Refund unknown"}');
INSERT INTO "events" VALUES(8,3,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(8,4,1800000000.0,'','Prompted','{"model":"scripted","input":895,"output":4096,"usd":"0.009087"}');
INSERT INTO "events" VALUES(8,5,1800000000.0,'','Charged','{"tokens":{"input":30,"output":6},"usd":"0.000042"}');
INSERT INTO "events" VALUES(8,6,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_5b5dc38d155dd203","name":"post","arguments":"{\"order\":\"unknown\"}"}]}');
INSERT INTO "events" VALUES(8,7,1800000000.0,'','Evaluated','{"call":"call_5b5dc38d155dd203","policies":[{"agent":"agent","policy":"121a6d556996739fc439266ba0714f35e9b48f0a0952ecb8198e64765a54b472"}]}');
INSERT INTO "events" VALUES(8,8,1800000000.0,'','Judged','{"moment":"call","call":"call_5b5dc38d155dd203"}');
INSERT INTO "events" VALUES(8,9,1800000000.0,'','Intended','{"call":"call_5b5dc38d155dd203","key":"a84c8364-e822-4b88-b399-d38559eea281","args":{"order":"unknown"},"fingerprint":"1fabaece60008fefbdd6b9428cb73148","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.017091244}}');
INSERT INTO "events" VALUES(8,10,1800000000.0,'','Attempted','{"call":"call_5b5dc38d155dd203","error":"ConnectionError: the reply was lost","uptime":{"boot":"85d7bbc1-db26","seconds":1723023.017091244}}');
INSERT INTO "events" VALUES(8,11,1800000000.0,'','Requested','{"id":"re797349d4210fc","about":"outcome","action":"post","args":{"order":"unknown"},"why":"it is not known whether post took effect: ConnectionError: the reply was lost (key a84c8364-e822-4b88-b399-d38559eea281)","call":"call_5b5dc38d155dd203"}');
INSERT INTO "events" VALUES(8,12,1800000000.0,'','Ended','{"status":"waiting","reason":"unknown_outcome","message":"it is not known whether post took effect: ConnectionError: the reply was lost (key a84c8364-e822-4b88-b399-d38559eea281)"}');
INSERT INTO "events" VALUES(9,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"cfd327cb596b05c5ee0a0b9601c2a670","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(9,2,1800000000.0,'','Tasked','{"text":"Refund short"}');
INSERT INTO "events" VALUES(9,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(9,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(9,5,1800000000.0,'','Prompted','{"model":"scripted","input":1256,"output":4096,"usd":"0.065208"}');
INSERT INTO "events" VALUES(9,6,1800000000.0,'','Charged','{"tokens":{"input":31,"output":6},"usd":"0.000183"}');
INSERT INTO "events" VALUES(9,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_8d44f6ad61abee1e","name":"lookup","arguments":"{\"order\":\"short\"}"}]}');
INSERT INTO "events" VALUES(9,8,1800000000.0,'','Observed','{"call":"call_8d44f6ad61abee1e","text":"{\"order\":\"short\",\"amount\":\"150.10\"}","structured":true}');
INSERT INTO "events" VALUES(9,9,1800000000.0,'','Ended','{"status":"stopped","reason":"steps","message":"the budget of 1 steps has no room for another model call"}');
INSERT INTO "events" VALUES(10,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"ce5d4cf084692e0e67c14059da687a16","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(10,2,1800000000.0,'','Tasked','{"text":"Refund lawsuit"}');
INSERT INTO "events" VALUES(10,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"stop","text":"a lawsuit"}]}');
INSERT INTO "events" VALUES(10,4,1800000000.0,'','Ended','{"status":"stopped","reason":"guard","message":"a lawsuit"}');
INSERT INTO "events" VALUES(11,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"2f70f1d325fea91db712885cf4c0f5cf","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(11,2,1800000000.0,'','Tasked','{"text":"Refund outage"}');
INSERT INTO "events" VALUES(11,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(11,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(11,5,1800000000.0,'','Prompted','{"model":"scripted","input":1257,"output":4096,"usd":"0.065211"}');
INSERT INTO "events" VALUES(11,6,1800000000.0,'','Unanswered','{"error":"the service is down"}');
INSERT INTO "events" VALUES(11,7,1800000000.0,'','Ended','{"status":"failed","reason":"model_error","message":"the service is down"}');
INSERT INTO "events" VALUES(12,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"d7e8134f100a89da47dcb0ea49673f9b","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(12,2,1800000000.0,'','Tasked','{"text":"Refund delegated"}');
INSERT INTO "events" VALUES(12,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(12,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(12,5,1800000000.0,'','Prompted','{"model":"scripted","input":1061,"output":4096,"usd":"0.064623"}');
INSERT INTO "events" VALUES(12,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":7},"usd":"0.000201"}');
INSERT INTO "events" VALUES(12,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_8f00cf27320fc5da","name":"clerk","arguments":"{\"task\":\"Refund it.\"}"}]}');
INSERT INTO "events" VALUES(12,8,1800000000.0,'/clerk#1-f49d2b0c','Started','{"agent":"clerk","kind":"agent","digest":"598144be12322ae7af932dc94b2b4903","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(12,9,1800000000.0,'/clerk#1-f49d2b0c','Tasked','{"text":"Refund it."}');
INSERT INTO "events" VALUES(12,10,1800000000.0,'/clerk#1-f49d2b0c','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(12,11,1800000000.0,'/clerk#1-f49d2b0c','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(12,12,1800000000.0,'/clerk#1-f49d2b0c','Prompted','{"model":"scripted","input":1254,"output":4096,"usd":"0.065202"}');
INSERT INTO "events" VALUES(12,13,1800000000.0,'/clerk#1-f49d2b0c','Charged','{"tokens":{"input":31,"output":11},"usd":"0.000258"}');
INSERT INTO "events" VALUES(12,14,1800000000.0,'/clerk#1-f49d2b0c','Replied','{"kind":"calls","calls":[{"id":"call_2caea2665b459bae","name":"refund","arguments":"{\"order\":\"delegated\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(12,15,1800000000.0,'/clerk#1-f49d2b0c','Evaluated','{"call":"call_2caea2665b459bae","policies":[{"agent":"clerk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"delegated","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(12,16,1800000000.0,'/clerk#1-f49d2b0c','Judged','{"moment":"call","call":"call_2caea2665b459bae","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(12,17,1800000000.0,'/clerk#1-f49d2b0c','Requested','{"id":"ra8c12d84a80bb5","about":"call","action":"refund","args":{"order":"delegated","amount":"150"},"why":"amount is 150, above 100","call":"call_2caea2665b459bae","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"ca8667ea0fd84534451238fe88d348cb","exact":{"given":{"order":"delegated","amount":150}},"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(12,18,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(13,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"67fc0bfcaeca5b1517b5546eaf4317ca","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(13,2,1800000000.0,'','Tasked','{"text":"Refund handed-off"}');
INSERT INTO "events" VALUES(13,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(13,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(13,5,1800000000.0,'','Prompted','{"model":"scripted","input":1405,"output":4096,"usd":"0.065655"}');
INSERT INTO "events" VALUES(13,6,1800000000.0,'','Charged','{"tokens":{"input":33,"output":5},"usd":"0.000174"}');
INSERT INTO "events" VALUES(13,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_3bdf4efb8c6c106a","name":"transfer_to_clerk","arguments":"{}"}]}');
INSERT INTO "events" VALUES(13,8,1800000000.0,'','Observed','{"call":"call_3bdf4efb8c6c106a","text":"You are now clerk. Go on with the task.","kind":"handoff"}');
INSERT INTO "events" VALUES(13,9,1800000000.0,'','HandedOff','{"agent":"clerk","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(13,10,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(13,11,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(13,12,1800000000.0,'','Prompted','{"model":"scripted","input":1418,"output":4096,"usd":"0.065694"}');
INSERT INTO "events" VALUES(13,13,1800000000.0,'','Charged','{"tokens":{"input":45,"output":11},"usd":"0.0003"}');
INSERT INTO "events" VALUES(13,14,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_b9cd1136780ad508","name":"refund","arguments":"{\"order\":\"handed-off\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(13,15,1800000000.0,'','Evaluated','{"call":"call_b9cd1136780ad508","policies":[{"agent":"clerk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"handed-off","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(13,16,1800000000.0,'','Judged','{"moment":"call","call":"call_b9cd1136780ad508","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(13,17,1800000000.0,'','Requested','{"id":"r38d634d06c498f","about":"call","action":"refund","args":{"order":"handed-off","amount":"150"},"why":"amount is 150, above 100","call":"call_b9cd1136780ad508","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"1662e0b75c5a07d4451daa295e0e4a3b","exact":{"given":{"order":"handed-off","amount":150}},"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(13,18,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(14,1,1800000000.0,'','Started','{"agent":"settle","kind":"workflow","digest":"eb327e8ba19c0ed79b63ce2b15e871e8"}');
INSERT INTO "events" VALUES(14,2,1800000000.0,'','Tasked','{"text":"Refund flow"}');
INSERT INTO "events" VALUES(14,3,1800000000.0,'/look','Started','{"agent":"lookup","kind":"call","digest":"22530dce2943507f42cc1944760692a4"}');
INSERT INTO "events" VALUES(14,4,1800000000.0,'/look','Called','{"call":{"id":"1","name":"lookup","arguments":"{\"order\":\"flow\"}"}}');
INSERT INTO "events" VALUES(14,5,1800000000.0,'/look','Observed','{"call":"1","text":"{\"order\":\"flow\",\"amount\":\"150.10\"}","structured":true}');
INSERT INTO "events" VALUES(14,6,1800000000.0,'/look','Ended','{"status":"completed","reason":"answer"}');
INSERT INTO "events" VALUES(14,7,1800000000.0,'/greet','Started','{"agent":"desk","kind":"agent","digest":"1247e0890285931f026d7824fe3b70bb","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(14,8,1800000000.0,'/greet','Tasked','{"text":"Say hello."}');
INSERT INTO "events" VALUES(14,9,1800000000.0,'/greet','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(14,10,1800000000.0,'/greet','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(14,11,1800000000.0,'/greet','Prompted','{"model":"scripted","input":1254,"output":4096,"usd":"0.065202"}');
INSERT INTO "events" VALUES(14,12,1800000000.0,'/greet','Charged','{"tokens":{"input":31,"output":2},"usd":"0.000123"}');
INSERT INTO "events" VALUES(14,13,1800000000.0,'/greet','Replied','{"kind":"answer","text":"Hello."}');
INSERT INTO "events" VALUES(14,14,1800000000.0,'/greet','Judged','{"moment":"output"}');
INSERT INTO "events" VALUES(14,15,1800000000.0,'/greet','Ended','{"status":"completed","reason":"answer"}');
INSERT INTO "events" VALUES(14,16,1800000000.0,'/pay','Started','{"agent":"refund","kind":"call","digest":"2b35ad157a4c78a26bdced81d978640c"}');
INSERT INTO "events" VALUES(14,17,1800000000.0,'/pay','Called','{"call":{"id":"1","name":"refund","arguments":"{\"order\":\"flow\",\"amount\":\"150.10\"}"}}');
INSERT INTO "events" VALUES(14,18,1800000000.0,'/pay','Evaluated','{"call":"1","policies":[{"agent":"settle","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"decimals":["amount"]}');
INSERT INTO "events" VALUES(14,19,1800000000.0,'/pay','Judged','{"moment":"call","call":"1","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150.1, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(14,20,1800000000.0,'/pay','Requested','{"id":"rd186895e9a65b8","about":"call","action":"refund","args":{"order":"flow","amount":"150.10"},"why":"amount is 150.1, above 100","call":"1","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"bd6d3cae76af2559b15edfb7b8109297","schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(14,21,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150.1, above 100"}');
INSERT INTO "events" VALUES(15,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"09fb0fd042971e6410126e0404499d21","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(15,2,1800000000.0,'','Tasked','{"text":"Refund compacted"}');
INSERT INTO "events" VALUES(15,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(15,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(15,5,1800000000.0,'','Prompted','{"model":"scripted","input":1260,"output":4096,"usd":"0.06522"}');
INSERT INTO "events" VALUES(15,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":4},"usd":"0.000156"}');
INSERT INTO "events" VALUES(15,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_618c987c659e18ca","name":"terms","arguments":"{\"page\":0}"}]}');
INSERT INTO "events" VALUES(15,8,1800000000.0,'','Observed','{"call":"call_618c987c659e18ca","text":"Page 0. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. "}');
INSERT INTO "events" VALUES(15,9,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(15,10,1800000000.0,'','Prompted','{"model":"scripted","input":1733,"output":4096,"usd":"0.066639"}');
INSERT INTO "events" VALUES(15,11,1800000000.0,'','Charged','{"tokens":{"input":439,"output":4},"usd":"0.001377"}');
INSERT INTO "events" VALUES(15,12,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_e0cced7618e4810d","name":"terms","arguments":"{\"page\":1}"}]}');
INSERT INTO "events" VALUES(15,13,1800000000.0,'','Observed','{"call":"call_e0cced7618e4810d","text":"Page 1. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. "}');
INSERT INTO "events" VALUES(15,14,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(15,15,1800000000.0,'','Prompted','{"model":"scripted","input":2140,"output":4096,"usd":"0.06786"}');
INSERT INTO "events" VALUES(15,16,1800000000.0,'','Charged','{"tokens":{"input":846,"output":4},"usd":"0.002598"}');
INSERT INTO "events" VALUES(15,17,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_eff4a48271a4c54b","name":"terms","arguments":"{\"page\":2}"}]}');
INSERT INTO "events" VALUES(15,18,1800000000.0,'','Observed','{"call":"call_eff4a48271a4c54b","text":"Page 2. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. "}');
INSERT INTO "events" VALUES(15,19,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(15,20,1800000000.0,'','Prompted','{"model":"scripted","input":2547,"output":4096,"usd":"0.069081"}');
INSERT INTO "events" VALUES(15,21,1800000000.0,'','Charged','{"tokens":{"input":1253,"output":4},"usd":"0.003819"}');
INSERT INTO "events" VALUES(15,22,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_fa567a3baec009b4","name":"terms","arguments":"{\"page\":3}"}]}');
INSERT INTO "events" VALUES(15,23,1800000000.0,'','Observed','{"call":"call_fa567a3baec009b4","text":"Page 3. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. "}');
INSERT INTO "events" VALUES(15,24,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(15,25,1800000000.0,'','Prompted','{"model":"scripted","input":2954,"output":4096,"usd":"0.070302"}');
INSERT INTO "events" VALUES(15,26,1800000000.0,'','Charged','{"tokens":{"input":1660,"output":4},"usd":"0.00504"}');
INSERT INTO "events" VALUES(15,27,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_45b32000e6f15789","name":"terms","arguments":"{\"page\":4}"}]}');
INSERT INTO "events" VALUES(15,28,1800000000.0,'','Observed','{"call":"call_45b32000e6f15789","text":"Page 4. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. "}');
INSERT INTO "events" VALUES(15,29,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(15,30,1800000000.0,'','Compacted','{"dropped":0,"stubbed":10,"room":4797}');
INSERT INTO "events" VALUES(15,31,1800000000.0,'','Prompted','{"model":"scripted","input":3873,"output":4096,"usd":"0.073059"}');
INSERT INTO "events" VALUES(15,32,1800000000.0,'','Charged','{"tokens":{"input":503,"output":4},"usd":"0.001569"}');
INSERT INTO "events" VALUES(15,33,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_e5ae1f43f4372273","name":"terms","arguments":"{\"page\":5}"}]}');
INSERT INTO "events" VALUES(15,34,1800000000.0,'','Observed','{"call":"call_e5ae1f43f4372273","text":"Page 5. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. Broken goods are refunded. "}');
INSERT INTO "events" VALUES(15,35,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(15,36,1800000000.0,'','Prompted','{"model":"scripted","input":2204,"output":4096,"usd":"0.068052"}');
INSERT INTO "events" VALUES(15,37,1800000000.0,'','Charged','{"tokens":{"input":910,"output":11},"usd":"0.002895"}');
INSERT INTO "events" VALUES(15,38,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_77c33141eeffa341","name":"refund","arguments":"{\"order\":\"compacted\",\"amount\":150}"}]}');
INSERT INTO "events" VALUES(15,39,1800000000.0,'','Evaluated','{"call":"call_77c33141eeffa341","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"compacted","amount":"150"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(15,40,1800000000.0,'','Judged','{"moment":"call","call":"call_77c33141eeffa341","rulings":[{"guard":"policy","kind":"ask","text":"amount is 150, above 100","rule":"refund.args.amount.ask_above"}]}');
INSERT INTO "events" VALUES(15,41,1800000000.0,'','Requested','{"id":"r68ae76a467b2ea","about":"call","action":"refund","args":{"order":"compacted","amount":"150"},"why":"amount is 150, above 100","call":"call_77c33141eeffa341","expires":1800086400.0,"grounds":["policy:refund.args.amount.ask_above"],"fingerprint":"1b6b2c5d9891ec24d1ac5fba5185e77c","exact":{"given":{"order":"compacted","amount":150}},"schema":{"additionalProperties":false,"properties":{"order":{"type":"string"},"amount":{"type":"number","x-decimal":{}}},"required":["order","amount"],"title":"refund","type":"object"}}');
INSERT INTO "events" VALUES(15,42,1800000000.0,'','Ended','{"status":"waiting","reason":"approval","message":"amount is 150, above 100"}');
INSERT INTO "events" VALUES(16,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"f5126b44ec1029386b3ba0daa1210c26","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(16,2,1800000000.0,'','Tasked','{"text":"Refund chat"}');
INSERT INTO "events" VALUES(16,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(16,4,1800000000.0,'','Perceived','{"tool":"read_notes","text":"There are no notes."}');
INSERT INTO "events" VALUES(16,5,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(16,6,1800000000.0,'','Prompted','{"model":"scripted","input":1212,"output":4096,"usd":"0.065076"}');
INSERT INTO "events" VALUES(16,7,1800000000.0,'','Charged','{"tokens":{"input":44,"output":13},"usd":"0.000327"}');
INSERT INTO "events" VALUES(16,8,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_58b002bb4d48e472","name":"save_note","arguments":"{\"name\":\"delivery\",\"text\":\"Next door.\"}"}]}');
INSERT INTO "events" VALUES(16,9,1800000000.0,'','Observed','{"call":"call_58b002bb4d48e472","text":"Saved the note ''delivery''."}');
INSERT INTO "events" VALUES(16,10,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(16,11,1800000000.0,'','Prompted','{"model":"scripted","input":152,"output":4096,"usd":"0.061896"}');
INSERT INTO "events" VALUES(16,12,1800000000.0,'','Charged','{"tokens":{"input":50,"output":2},"usd":"0.00018"}');
INSERT INTO "events" VALUES(16,13,1800000000.0,'','Replied','{"kind":"answer","text":"Noted."}');
INSERT INTO "events" VALUES(16,14,1800000000.0,'','Judged','{"moment":"output"}');
INSERT INTO "events" VALUES(16,15,1800000000.0,'','Ended','{"status":"completed","reason":"answer"}');
INSERT INTO "events" VALUES(5,12,1800000000.0,'','Woke','{}');
INSERT INTO "events" VALUES(5,13,1800000000.0,'','Answered','{"request":"rad81a5c0fffe0b","verdict":"reject","when":1800000000.0,"why":"too much"}');
INSERT INTO "events" VALUES(5,14,1800000000.0,'','Observed','{"call":"call_29582bb12f893ab3","text":"Refused, so it was not run: a person rejected it: too much","status":"refused","kind":"action"}');
INSERT INTO "events" VALUES(5,15,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(5,16,1800000000.0,'','Prompted','{"model":"scripted","input":169,"output":4096,"usd":"0.061947"}');
INSERT INTO "events" VALUES(5,17,1800000000.0,'','Charged','{"tokens":{"input":47,"output":3},"usd":"0.000186"}');
INSERT INTO "events" VALUES(5,18,1800000000.0,'','Replied','{"kind":"answer","text":"Refunded.","claim":"Refunded"}');
INSERT INTO "events" VALUES(5,19,1800000000.0,'','Judged','{"moment":"output"}');
INSERT INTO "events" VALUES(5,20,1800000000.0,'','Ended','{"status":"completed","reason":"answer"}');
INSERT INTO "events" VALUES(6,12,1800000000.0,'','Woke','{}');
INSERT INTO "events" VALUES(6,13,1800000000.0,'','StopAsked','{"by":"ops","why":"a duplicate"}');
INSERT INTO "events" VALUES(6,14,1800000000.0,'','Ended','{"status":"stopped","reason":"operator","message":"stopped by ops: a duplicate"}');
INSERT INTO "events" VALUES(17,1,1800000000.0,'','Started','{"agent":"desk","kind":"agent","digest":"9474a280027fdffe551227b96b0e5816","instructions":"Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."}');
INSERT INTO "events" VALUES(17,2,1800000000.0,'','Tasked','{"text":"Refund crashed"}');
INSERT INTO "events" VALUES(17,3,1800000000.0,'','Judged','{"moment":"input","rulings":[{"guard":"screen","kind":"note","text":"Be brief."}]}');
INSERT INTO "events" VALUES(17,4,1800000000.0,'','Judged','{"moment":"model"}');
INSERT INTO "events" VALUES(17,5,1800000000.0,'','Prompted','{"model":"scripted","input":1258,"output":4096,"usd":"0.065214"}');
INSERT INTO "events" VALUES(17,6,1800000000.0,'','Charged','{"tokens":{"input":32,"output":10},"usd":"0.000246"}');
INSERT INTO "events" VALUES(17,7,1800000000.0,'','Replied','{"kind":"calls","calls":[{"id":"call_9d40b862cacee335","name":"refund","arguments":"{\"order\":\"crashed\",\"amount\":20}"}]}');
INSERT INTO "events" VALUES(17,8,1800000000.0,'','Evaluated','{"call":"call_9d40b862cacee335","policies":[{"agent":"desk","policy":"0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5"}],"args":{"order":"crashed","amount":"20"},"decimals":["amount"]}');
INSERT INTO "events" VALUES(17,9,1800000000.0,'','Judged','{"moment":"call","call":"call_9d40b862cacee335"}');
INSERT INTO "events" VALUES(17,10,1800000000.0,'','Intended','{"call":"call_9d40b862cacee335","key":"d151d6d5-17c2-4f78-bd13-ca7d552cce12","args":{"order":"crashed","amount":"20"},"fingerprint":"ed545a45e14e30498cc734bf476d7136","exact":{"given":{"order":"crashed","amount":20}},"uptime":{"boot":"85d7bbc1-db26","seconds":1723023.0170324096}}');
INSERT INTO "events" VALUES(17,11,1800000000.0,'','Saved','{"call":"call_9d40b862cacee335","facts":{"transfer":"transfer-crashed"}}');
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
CREATE TABLE notes (
    scope TEXT NOT NULL, name TEXT NOT NULL, text TEXT NOT NULL, updated DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (scope, name)
);
INSERT INTO "notes" VALUES('ann','delivery','Next door.',1800000000.0);
CREATE TABLE paths (
    action TEXT NOT NULL, path TEXT NOT NULL, entries BIGINT NOT NULL, use SMALLINT NOT NULL,
    PRIMARY KEY (action, path)
) WITHOUT ROWID;
INSERT INTO "paths" VALUES('post','',1,0);
INSERT INTO "paths" VALUES('post','order',1,0);
INSERT INTO "paths" VALUES('refund','',4,0);
INSERT INTO "paths" VALUES('refund','amount',4,2);
INSERT INTO "paths" VALUES('refund','order',4,1);
CREATE TABLE policies (digest TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO "policies" VALUES('0b0d99cbc92866951a833285a1aba5fd9d57ab2171dec2fac791446d64f5cfd5','
[actions.refund]
once_per = ["order"]
args.order = { seen_in = ["task"] }
args.amount = { ask_above = 100, max_per_day = 2000 }
');
INSERT INTO "policies" VALUES('121a6d556996739fc439266ba0714f35e9b48f0a0952ecb8198e64765a54b472','[actions.post]');
CREATE TABLE reports (
    key TEXT NOT NULL, verdict TEXT NOT NULL, run BIGINT NOT NULL, body TEXT NOT NULL, waiting SMALLINT NOT NULL,
    PRIMARY KEY (key, verdict)
);
CREATE TABLE requests (
    id TEXT PRIMARY KEY, run BIGINT NOT NULL, seq BIGINT NOT NULL, subject TEXT NOT NULL,
    expires DOUBLE PRECISION, answer TEXT, open SMALLINT NOT NULL DEFAULT 1
, changed DOUBLE PRECISION);
INSERT INTO "requests" VALUES('r9d6dd569023ff9',3,10,'call',1800086400.0,NULL,1,1800000000.0);
INSERT INTO "requests" VALUES('r703fca68fe33e0',4,10,'call',1800086400.0,'{"request":"r703fca68fe33e0","verdict":"approve","when":1800000000.0,"by":"ops","args":{"amount":"120"}}',1,1800000000.0);
INSERT INTO "requests" VALUES('rad81a5c0fffe0b',5,10,'call',1800086400.0,'{"request":"rad81a5c0fffe0b","verdict":"reject","when":1800000000.0,"why":"too much"}',0,1800000000.0);
INSERT INTO "requests" VALUES('rdc2bfcd66c8faf',6,10,'call',1800086400.0,NULL,0,1800000000.0);
INSERT INTO "requests" VALUES('re797349d4210fc',8,11,'outcome',NULL,NULL,1,1800000000.0);
INSERT INTO "requests" VALUES('ra8c12d84a80bb5',12,17,'call',1800086400.0,NULL,1,1800000000.0);
INSERT INTO "requests" VALUES('r38d634d06c498f',13,17,'call',1800086400.0,NULL,1,1800000000.0);
INSERT INTO "requests" VALUES('rd186895e9a65b8',14,20,'call',1800086400.0,NULL,1,1800000000.0);
INSERT INTO "requests" VALUES('r68ae76a467b2ea',15,41,'call',1800086400.0,NULL,1,1800000000.0);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, scope TEXT, conversation TEXT, origin TEXT,
    task TEXT NOT NULL DEFAULT '', status TEXT NOT NULL DEFAULT 'running', reason TEXT NOT NULL DEFAULT '',
    created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
    steps BIGINT NOT NULL DEFAULT 0, input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0, usd TEXT,
    fence BIGINT NOT NULL DEFAULT 1, stop TEXT
, stopped DOUBLE PRECISION, reported SMALLINT NOT NULL DEFAULT 0, tally TEXT, tallied SMALLINT NOT NULL DEFAULT 0, indexed BIGINT NOT NULL DEFAULT 0);
INSERT INTO "runs" VALUES(2,'paid','desk','ann',NULL,NULL,'Refund paid','completed','answer',1800000000.0,1800000000.0,2,65,13,'0.00039',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(3,'asking','desk','ann',NULL,NULL,'Refund asking','waiting','approval',1800000000.0,1800000000.0,1,32,10,'0.000246',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(4,'approved','desk','ann',NULL,NULL,'Refund approved','waiting','approval',1800000000.0,1800000000.0,1,32,10,'0.000246',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(5,'rejected','desk','ann',NULL,NULL,'Refund rejected','completed','answer',1800000000.0,1800000000.0,2,79,13,'0.000432',2,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(6,'called-off','desk','ann',NULL,NULL,'Refund called-off','stopped','operator',1800000000.0,1800000000.0,1,33,11,'0.000264',3,'{"by":"ops","why":"a duplicate"}',1800000000.0,0,NULL,0,0);
INSERT INTO "runs" VALUES(7,'pending','desk','ann',NULL,NULL,'Refund pending','waiting','pending',1800000000.0,1800000000.0,1,32,10,'0.000246',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(8,'unknown','agent','ann',NULL,NULL,'Refund unknown','waiting','unknown_outcome',1800000000.0,1800000000.0,1,30,6,'0.000042',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(9,'short','desk','ann',NULL,NULL,'Refund short','stopped','steps',1800000000.0,1800000000.0,1,31,6,'0.000183',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(10,'lawsuit','desk','ann',NULL,NULL,'Refund lawsuit','stopped','guard',1800000000.0,1800000000.0,0,0,0,'0',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(11,'outage','desk','ann',NULL,NULL,'Refund outage','failed','model_error',1800000000.0,1800000000.0,0,0,0,'0',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(12,'delegated','desk','ann',NULL,NULL,'Refund delegated','waiting','approval',1800000000.0,1800000000.0,2,63,18,'0.000459',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(13,'handed-off','desk','ann',NULL,NULL,'Refund handed-off','waiting','approval',1800000000.0,1800000000.0,2,78,16,'0.000474',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(14,'flow','settle','ann',NULL,NULL,'Refund flow','waiting','approval',1800000000.0,1800000000.0,1,31,2,'0.000123',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(15,'compacted','desk','ann',NULL,NULL,'Refund compacted','waiting','approval',1800000000.0,1800000000.0,7,5643,35,'0.017454',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(16,'chat','desk','ann','ann-1',NULL,'Refund chat','completed','answer',1800000000.0,1800000000.0,2,94,15,'0.000507',1,NULL,NULL,0,NULL,0,0);
INSERT INTO "runs" VALUES(17,'crashed','desk','ann',NULL,NULL,'Refund crashed','running','',1800000000.0,1800000000.0,1,32,10,'0.000246',1,NULL,NULL,0,NULL,0,0);
CREATE TABLE settings (name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name, value));
INSERT INTO "settings" VALUES('salt','8a1b65089ea5529ecba27782da7a69d4');
INSERT INTO "settings" VALUES('summed','refund');
CREATE TABLE spend (
    run BIGINT NOT NULL, seq BIGINT NOT NULL, path TEXT NOT NULL, scope TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL, usd TEXT NOT NULL, PRIMARY KEY (run, seq)
);
CREATE TABLE stopped_conversations (conversation TEXT PRIMARY KEY, scope TEXT NOT NULL, stop TEXT NOT NULL);
CREATE TABLE tombstones (name TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL);
INSERT INTO "tombstones" VALUES('10c2f8da556b253e0cbac3ad60a67fcd',1800000000.0);
CREATE TABLE windows (
    name TEXT NOT NULL, scope TEXT NOT NULL, path TEXT NOT NULL, lasting SMALLINT NOT NULL,
    since DOUBLE PRECISION NOT NULL, amount TEXT NOT NULL, unknown BIGINT NOT NULL,
    PRIMARY KEY (name, scope, path, lasting)
) WITHOUT ROWID;
INSERT INTO "windows" VALUES('refund','*','amount',0,1799913600.0,'130.25',0);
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
INSERT INTO "sqlite_sequence" VALUES('runs',17);
COMMIT;
