BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('1');
CREATE TABLE credentials (
	token_hash VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	expires DOUBLE NOT NULL, 
	browser BOOLEAN NOT NULL, 
	used_for VARCHAR, 
	PRIMARY KEY (token_hash)
);
INSERT INTO "credentials" VALUES('5280c981c4d4b9162303f6e8b7e0b0ea1edc9c583649cd5b89c7ab04fa434db3','invitation','north',1.79948490711927771568e+09,0,'d5931791f6a93aa3e5f6cfb7051592f407d4f36065c39110cb4800cfad1e056c');
INSERT INTO "credentials" VALUES('d5931791f6a93aa3e5f6cfb7051592f407d4f36065c39110cb4800cfad1e056c','site','north',1.80665610771954202647e+09,0,NULL);
INSERT INTO "credentials" VALUES('ed3d283a9edde5718e6bffac2b25f880ca2cc250e2189c031c6b8da4446d5323','analyst','analyst',1.80665610918969678881e+09,0,NULL);
CREATE TABLE marks (
	site VARCHAR NOT NULL, 
	identity_key VARCHAR NOT NULL, 
	content VARCHAR NOT NULL, 
	PRIMARY KEY (site, identity_key)
);
INSERT INTO "marks" VALUES('north','be642f59f7e24ad09ab4a4ec181609e70289d545459fdf975b0b53aeaa4b6141','{"number":35,"total_rho":"603413793/6710886400","chain":"db770de52a09c910ce965c035d3b091281ff98efb6b9cd838cda64086e9b373d","seal":"22961e224e6013669d43469bf13e5bd21457174682afca2b40792cd48ec6857a"}');
CREATE TABLE participants (
	study_id VARCHAR NOT NULL, 
	site VARCHAR NOT NULL, 
	standing VARCHAR NOT NULL, 
	refusal VARCHAR, 
	key_offer VARCHAR, 
	answered INTEGER NOT NULL, 
	answer BLOB, 
	done BOOLEAN NOT NULL, 
	PRIMARY KEY (study_id, site), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "participants" VALUES('6392defc31068bb2','north','approved',NULL,NULL,-1,NULL,1);
INSERT INTO "participants" VALUES('26b4ad4d47e792f9','north','invited',NULL,NULL,-1,NULL,0);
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
INSERT INTO "sites" VALUES('north','be642f59f7e24ad09ab4a4ec181609e70289d545459fdf975b0b53aeaa4b6141',1.79888011391361832616e+09);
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
	model VARCHAR, 
	PRIMARY KEY (id)
);
INSERT INTO "studies" VALUES('6392defc31068bb2','study','analyst',1798880109.75046,'{"id":"6392defc31068bb2","analyst":"analyst","sites":["north"],"study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"plsh","k":[2,3],"max_cluster_share":null,"representatives":"means","rows_per_bucket":2,"hashes":3,"hash_dims":2,"width":null,"runs":null,"lloyd_rounds":null,"projection_dims":null,"bicriteria":false},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0},"x1":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{"died":{"range":null,"levels":["0","1"],"missing":[],"transform":null,"weight":1.0}},"cohort":{},"report":{"share":null,"site_shares":false}}}','finished','finished',1.0,1.79888071369664907456e+09,1,31,980000,0,NULL,'{"format":"covey-model","version":1,"study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"plsh","k":[2,3],"max_cluster_share":null,"representatives":"means","rows_per_bucket":2,"hashes":3,"hash_dims":2,"width":null,"runs":null,"lloyd_rounds":null,"projection_dims":null,"bicriteria":false},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0},"x1":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{"died":{"range":null,"levels":["0","1"],"missing":[],"transform":null,"weight":1.0}},"cohort":{},"report":{"share":null,"site_shares":false}},"features":["x0","x1"],"sites":["north"],"noise":"own","clusters":[{"size":936,"size_margin":40.1,"center":[0.023888085096343215,-0.05502006352866973],"center_margin":[0.1674689445999325,0.16229785115545034],"stability":1.0},{"size":624,"size_margin":40.1,"center":[8.858818252151698,8.983880964137514],"center_margin":[0.17476561861949413,0.16936921902479263],"stability":1.0}],"unclustered":null,"structured":true,"curve":[{"k":2,"unexplained":0.0645,"score":14.4968},{"k":3,"unexplained":0.053,"score":8.9297}],"notes":[],"scale":[0.2192,0.2262],"rule":{"kind":"centers","coordinates":[{"column":0,"low":-64.0,"high":64.0,"fill":3.557860151918485,"scale":0.21916835380273217},{"column":1,"low":-64.0,"high":64.0,"fill":3.560540347537804,"scale":0.22615144094479006}],"points":[[-0.7745348402702479,-0.8176641967856205],[1.161802260405372,1.2264962951784306]],"penalties":null},"description":{"shares":[{"value":0.6027,"low":0.5632,"high":0.6418},{"value":0.3973,"low":0.3582,"high":0.4368}],"distances":[0.263,null],"columns":[{"name":"x0","edges":[-2.0,-1.0,0.0,1.0,2.0,3.0,4.0,5.0,6.0,7.0,8.0,9.0,10.0,11.0],"clusters":[{"missing":0.0,"quartiles":[-0.7725,0.04195,0.8045],"mean":null,"shares":[],"histogram":[150,280,300,130,0,0,0,0,0,0,0,0,0]},{"missing":0.0,"quartiles":[8.441,9.043,9.837],"mean":null,"shares":[],"histogram":[0,0,0,0,0,0,0,0,0,90,230,170,80]}]},{"name":"x1","edges":[-2.0,-1.0,0.0,1.0,2.0,3.0,4.0,5.0,6.0,7.0,8.0,9.0,10.0,11.0],"clusters":[{"missing":0.0,"quartiles":[-0.7205,-0.04323,0.7333],"mean":null,"shares":[],"histogram":[140,350,300,120,0,0,0,0,0,0,0,0,0]},{"missing":0.0,"quartiles":[8.367,9.091,9.864],"mean":null,"shares":[],"histogram":[0,0,0,0,0,0,0,0,0,90,210,190,70]}]},{"name":"died","edges":[],"clusters":[{"missing":0.0,"quartiles":[null,null,null],"mean":null,"shares":[{"value":0.9178,"low":0.8947,"high":0.9373},{"value":0.0822,"low":0.0627,"high":0.1053}],"histogram":[]},{"missing":0.0,"quartiles":[null,null,null],"mean":null,"shares":[{"value":0.5776,"low":0.5357,"high":0.6184},{"value":0.4224,"low":0.3816,"high":0.4643}],"histogram":[]}]}],"map":{"n_bins":6,"axes":[[0.6877,0.726],[0.726,-0.6877]],"centers":[[0.92,3.0],[5.08,3.0]],"cells":[[0,0,2,270],[0,0,3,270],[0,1,2,180],[0,1,3,170],[0,5,4,40],[1,4,2,100],[1,4,3,120],[1,5,2,180],[1,5,3,210]]},"site_shares":{}},"validation":null}');
INSERT INTO "studies" VALUES('26b4ad4d47e792f9','study','analyst',1.79888011383441305153e+09,'{"id":"26b4ad4d47e792f9","analyst":"analyst","sites":["north"],"study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"plsh","k":2,"max_cluster_share":null,"representatives":"means","rows_per_bucket":2,"hashes":3,"hash_dims":2,"width":null,"runs":null,"lloyd_rounds":null,"projection_dims":null,"bicriteria":false},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":[50.0,60.0],"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{},"cohort":{},"report":{"share":null,"site_shares":false}}}','approval','waiting for approval',0.0,1.79948491383448171618e+09,0,0,0,0,NULL,NULL);
CREATE INDEX ix_studies_state ON studies (state);
CREATE INDEX ix_participants_site_done ON participants (site, done);
COMMIT;
