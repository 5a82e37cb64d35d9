-- A dump of the store that Pickup d6376fd wrote for `workspaces_of_the_second_dumps`. Do not edit it.
CREATE TABLE pickup_approvals (
	id TEXT NOT NULL, 
	tree TEXT NOT NULL, 
	workspace TEXT NOT NULL, 
	handoff_file TEXT NOT NULL, 
	state_id TEXT NOT NULL, 
	approved_by TEXT NOT NULL, 
	approved_at BIGINT NOT NULL, 
	ended_at BIGINT, 
	ended_as TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "pickup_approvals" VALUES('073b8039a094bd9a874edde90cc9939d47413097','approved','approved','.agent/handoff/latest.md','6602b9d8b86db3c0e87ab3e18d66cf64','lead',1798678452728,NULL,NULL);
CREATE TABLE pickup_claims (
	id TEXT NOT NULL, 
	tree TEXT NOT NULL, 
	workspace TEXT NOT NULL, 
	fence BIGINT NOT NULL, 
	holder TEXT NOT NULL, 
	confirmed_by TEXT, 
	state_id TEXT NOT NULL, 
	idempotency_key TEXT, 
	request_digest TEXT NOT NULL, 
	ttl_seconds INTEGER NOT NULL, 
	taken_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	ended_at BIGINT, 
	ended_as TEXT, handoff TEXT, outcome TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "pickup_claims" VALUES('e17c48bd01cce36ac3757ff7679ecb2bfcf9bfa9','held','held',1,'agent-1','lead','6602b9d8b86db3c0e87ab3e18d66cf64',NULL,'8609ba351b7265ab59c85b83873ad6f85a9a87bc128bd49c5c93eb4ba597a8d4',900,1798678451949,1798679351949,1798678452012,'released','b5c60e6ea38c273c75ce997d5e449085b02793da107a5f0be53db42dfa7c8277','failed');
INSERT INTO "pickup_claims" VALUES('3f1cb53c66a59ea009a8bca3427ae70aaf72f216','held','held',2,'agent-1','lead','6602b9d8b86db3c0e87ab3e18d66cf64','held','8609ba351b7265ab59c85b83873ad6f85a9a87bc128bd49c5c93eb4ba597a8d4',900,1798678452081,1798679352081,NULL,NULL,'b5c60e6ea38c273c75ce997d5e449085b02793da107a5f0be53db42dfa7c8277',NULL);
INSERT INTO "pickup_claims" VALUES('6f0de85ae6f5b2c2025a5fcc26ac83a21fbfbd6b','failed','failed',1,'agent-1','lead','6602b9d8b86db3c0e87ab3e18d66cf64',NULL,'5e846595c4d52bddb0177f716df210744fd8ca40bb81249993907cd7caa126d8',900,1798678452151,1798679352151,1798678452172,'released','9b5bdaa2d24491cf420070d296807e50a55839dfa125713bd3e53a80d876b237','failed');
INSERT INTO "pickup_claims" VALUES('b199865d0810b9bac652c211dccfe1b0925a4a43','done','done',1,'agent-1','lead','6602b9d8b86db3c0e87ab3e18d66cf64',NULL,'982c1212fbcbc3a639c040b355406da369d68c2e9c84770917662f3cf0799a55',900,1798678452245,1798679352245,1798678452266,'released','bb092cd96c70bb50fdddb16f4e36f6a25fd95a197fc4ffc4a3003e739e948873','done');
INSERT INTO "pickup_claims" VALUES('3b4ed2c754f867a0993389bdd9ac1a984cb2c119','approved','approved',1,'agent-1','lead','6602b9d8b86db3c0e87ab3e18d66cf64',NULL,'c6cb36bb2986c1151ffbd3bf3307286f39c8828d5ad496dac3a16f84dd2f9004',900,1798678452335,1798679352335,1798678452344,'released','ebc75243789470cceaa26a83149705a0fc988f83e3165d64442ff07fe8b531f4','failed');
INSERT INTO "pickup_claims" VALUES('c2f791a83a4d02c81efa63e853a72a11cf288660','wrote','wrote',1,'agent-1','lead','6602b9d8b86db3c0e87ab3e18d66cf64',NULL,'6123efe0107f51caefc6ccc8ddb84f64a2a338a8ec08d44ce5f60faa8544b86e',900,1798678452406,1798679352406,1798678452623,'released','940b71a448de6eec9f432eea79ed7cc69ab4b7cbb143fcd911b0eaa8af73ebef','failed');
CREATE TABLE pickup_records (
	workspace TEXT NOT NULL, 
	handoff TEXT NOT NULL, 
	written_ns BIGINT NOT NULL, 
	stored_at BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (workspace, handoff)
);
INSERT INTO "pickup_records" VALUES('approved','bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa',1798678447912658971,1798678451624,'{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678447912658971,"taken_ns":1798678451622496348,"inferred_commit":null}');
INSERT INTO "pickup_records" VALUES('held','bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa',1798678447786536194,1798678451660,'{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678447786536194,"taken_ns":1798678451612798036,"inferred_commit":null}');
INSERT INTO "pickup_records" VALUES('done','bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa',1798678447886484469,1798678451704,'{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678447886484469,"taken_ns":1798678451691389884,"inferred_commit":null}');
INSERT INTO "pickup_records" VALUES('failed','bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa',1798678447825628662,1798678451861,'{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678447825628662,"taken_ns":1798678451860869543,"inferred_commit":null}');
INSERT INTO "pickup_records" VALUES('wrote','bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa',1798678447857834751,1798678451902,'{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678447857834751,"taken_ns":1798678451902727444,"inferred_commit":null}');
INSERT INTO "pickup_records" VALUES('wrote','ee14f6b838270e25ee7fcd38ff07f267bdc53e25bd636d023897c9ba4aaec071',1798678452430723206,1798678452503,'{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678452430723206,"taken_ns":1798678452502887604,"inferred_commit":null}');
CREATE TABLE pickup_trees (
	tree TEXT NOT NULL, 
	fence BIGINT NOT NULL, 
	PRIMARY KEY (tree)
);
INSERT INTO "pickup_trees" VALUES('held',2);
INSERT INTO "pickup_trees" VALUES('failed',1);
INSERT INTO "pickup_trees" VALUES('done',1);
INSERT INTO "pickup_trees" VALUES('approved',1);
INSERT INTO "pickup_trees" VALUES('wrote',1);
CREATE TABLE pickup_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT pickup_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "pickup_version" VALUES('0003');
CREATE UNIQUE INDEX pickup_claims_fence ON pickup_claims (tree, fence);
CREATE UNIQUE INDEX pickup_claims_retry ON pickup_claims (tree, idempotency_key);
CREATE UNIQUE INDEX pickup_claims_one_holder ON pickup_claims (tree) WHERE ended_at IS NULL;
CREATE INDEX pickup_records_handoff ON pickup_records (handoff);
CREATE INDEX pickup_records_age ON pickup_records (stored_at);
CREATE INDEX pickup_claims_handoff ON pickup_claims (tree, handoff, fence);
CREATE INDEX pickup_claims_age ON pickup_claims (taken_at);
CREATE INDEX pickup_approvals_open ON pickup_approvals (tree) WHERE ended_at IS NULL;
