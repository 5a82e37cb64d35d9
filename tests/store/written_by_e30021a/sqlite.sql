-- A dump of the store that Pickup e30021a wrote for two claims on `shop`. Do not edit it.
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
	ended_as TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "pickup_claims" VALUES('26d16686f37d72bf9033edeb560870ed0ca98982','shop','shop',1,'agent-1','on-call','6c03d18ee076233eef4e22ec79e24736',NULL,'7237ab0e93f770c936ea819ba04fe7eb9f45fa8a97cbca9321b2334be49ea0c3',900,1798284694292,1798285594292,1798284694297,'released');
INSERT INTO "pickup_claims" VALUES('3527157a18945c5923de85964a6dd554d810a7b1','shop','shop',2,'代理-2','on-call','6c03d18ee076233eef4e22ec79e24736','k','7fa612e7e909ec9b9f4f7809e285edcdcd63afa38591298886a7128d62187d14',900,1798284694311,1798285594311,NULL,NULL);
CREATE TABLE pickup_trees (
	tree TEXT NOT NULL, 
	fence BIGINT NOT NULL, 
	PRIMARY KEY (tree)
);
INSERT INTO "pickup_trees" VALUES('shop',2);
CREATE TABLE pickup_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT pickup_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "pickup_version" VALUES('0001');
CREATE UNIQUE INDEX pickup_claims_fence ON pickup_claims (tree, fence);
CREATE UNIQUE INDEX pickup_claims_retry ON pickup_claims (tree, idempotency_key);
CREATE UNIQUE INDEX pickup_claims_one_holder ON pickup_claims (tree) WHERE ended_at IS NULL;
