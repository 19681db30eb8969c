BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('2');
CREATE TABLE credentials (
	token_hash VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	expires DOUBLE NOT NULL, 
	browser BOOLEAN NOT NULL, 
	used_for VARCHAR, 
	PRIMARY KEY (token_hash)
);
INSERT INTO "credentials" VALUES('342ea1556155339a3991363f9fd759b56f18ee6e9bf3dd0f5d71b48ce87b9e1b','invitation','north',1.79950578465373659141e+09,0,'66a8b090bb5335d855c6ce4d48e9c0ae94a1cda479e69929784ffd3b98f32320');
INSERT INTO "credentials" VALUES('66a8b090bb5335d855c6ce4d48e9c0ae94a1cda479e69929784ffd3b98f32320','site','north',1.80667698503594851494e+09,0,NULL);
CREATE TABLE marks (
	site VARCHAR NOT NULL, 
	identity_key VARCHAR NOT NULL, 
	content VARCHAR NOT NULL, 
	PRIMARY KEY (site, identity_key)
);
INSERT INTO "marks" VALUES('north','1397dd28bd48e0a824f781a1b94fba7ffab6b83fec7db78cbddfe53e25945a41','{"number":9,"total_rho":"11831631168357/134217728000000","chain":"c9b50f0b19affe71c06eaa8d24606a5285d5e7228e036da0dfde90db1fe57887","seal":"8dd4a6286af070033f6c95ab3701c6addcccf7b4a38b540903036ccf1a528de2"}');
CREATE TABLE participants (
	study_id VARCHAR NOT NULL, 
	site VARCHAR NOT NULL, 
	standing VARCHAR NOT NULL, 
	refusal VARCHAR, 
	key_offer VARCHAR, 
	answered INTEGER NOT NULL, 
	answer BLOB, 
	done BOOLEAN NOT NULL, revoked BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (study_id, site), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "participants" VALUES('44546937dc3e2149','north','approved',NULL,NULL,-1,NULL,1,0);
CREATE TABLE rounds (
	study_id VARCHAR NOT NULL, 
	number INTEGER NOT NULL, 
	request VARCHAR NOT NULL, 
	answer_size INTEGER NOT NULL, 
	sums BLOB, 
	PRIMARY KEY (study_id, number), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
CREATE TABLE sites (
	name VARCHAR NOT NULL, 
	identity_key VARCHAR NOT NULL, 
	last_seen DOUBLE, 
	PRIMARY KEY (name)
);
INSERT INTO "sites" VALUES('north','1397dd28bd48e0a824f781a1b94fba7ffab6b83fec7db78cbddfe53e25945a41',1.79890098784539484975e+09);
CREATE TABLE studies (
	id VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	analyst VARCHAR NOT NULL, 
	submitted DOUBLE NOT NULL, 
	proposal VARCHAR NOT NULL, 
	state VARCHAR NOT NULL, 
	stage VARCHAR NOT NULL, 
	progress DOUBLE NOT NULL, 
	deadline DOUBLE NOT NULL, 
	attempt INTEGER NOT NULL, 
	round INTEGER NOT NULL, 
	spent INTEGER NOT NULL, 
	spent_before_attempt INTEGER NOT NULL, 
	error VARCHAR, 
	model VARCHAR, revoked BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "studies" VALUES('44546937dc3e2149','study','analyst',1.79890098715689015392e+09,'{"id":"44546937dc3e2149","analyst":"analyst","sites":["north"],"study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"index","depth":null,"min_density":null,"min_cluster_size":null,"tolerance":null},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0},"x1":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{},"cohort":{},"report":{"share":0.0,"site_shares":false}}}','finished','finished',1.0,1.79890158774890255924e+09,1,6,979999,0,NULL,'{"format":"covey-model","version":2,"study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"index","depth":null,"min_density":null,"min_cluster_size":null,"tolerance":null},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0},"x1":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{},"cohort":{},"report":{"share":0.0,"site_shares":false}},"features":["x0","x1"],"sites":["north"],"units":{"north":"person"},"noise":"own","clusters":[{"size":903,"size_margin":21.2,"center":[-0.10294750124909147,-0.0030375902042836245],"center_margin":[0.2047458088429548,0.2033784333480114],"stability":1.0},{"size":594,"size_margin":21.2,"center":[8.919738578796387,9.055540583832094],"center_margin":[0.2885194727714513,0.2909070053616105],"stability":1.0}],"unclustered":null,"structured":true,"curve":[],"notes":[],"scale":[0.2239,0.2197],"rule":{"kind":"fingerprints","depth":7,"columns":[{"feature":"x0","first":-42,"exponent":-2,"runs":[[26,58],[62,94]]},{"feature":"x1","first":-42,"exponent":-2,"runs":[[26,58],[62,94]]}],"fingerprints":[[0,0],[1,1]],"clusters":[0,1],"tolerance":0},"description":null,"validation":null}',1);
CREATE INDEX ix_studies_state ON studies (state);
CREATE INDEX ix_participants_site_done ON participants (site, done);
COMMIT;
