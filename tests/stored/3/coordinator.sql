BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('3');
CREATE TABLE credentials (
	token_hash VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	expires DOUBLE NOT NULL, 
	browser BOOLEAN NOT NULL, 
	used_for VARCHAR, 
	PRIMARY KEY (token_hash)
);
INSERT INTO "credentials" VALUES('5716d1bf6e012e74b04e2609609b4cae3088819a155e5b1ce1a55828726917c6','invitation','north',1.79951319367258524891e+09,0,'a6fca5bb8ff92d2cebe368dbb112460368f4711f25320bdb282119f9ba2c1620');
INSERT INTO "credentials" VALUES('a6fca5bb8ff92d2cebe368dbb112460368f4711f25320bdb282119f9ba2c1620','site','north',1.80668439853421044349e+09,0,NULL);
INSERT INTO "credentials" VALUES('9ffbe41cd395bb0a52d64c447513e68c73be756763de3215349aecab56b180c4','analyst','analyst',1.80668441542700791355e+09,0,NULL);
CREATE TABLE marks (
	site VARCHAR NOT NULL, 
	identity_key VARCHAR NOT NULL, 
	content VARCHAR NOT NULL, 
	PRIMARY KEY (site, identity_key)
);
INSERT INTO "marks" VALUES('north','24303c11dbacdb987d8556a43f44a51d8e43dea97ca930d472c494257b6bd26c','{"number":32,"total_rho":"11831643/134217728","chain":"1176bc7d3e560dcea7d9b0735f3f220fdcf5e9c2c9cf456668785d42324a89b4","seal":"5956bb0fb805bc6dbb67504492a55c8a651345b6447f1211fe69b524775c67a5"}');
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
INSERT INTO "participants" VALUES('d73eb5c925ba723b','north','approved',NULL,NULL,-1,NULL,1,0);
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
	last_seen DOUBLE, version VARCHAR, report VARCHAR, report_digest VARCHAR, 
	PRIMARY KEY (name)
);
INSERT INTO "sites" VALUES('north','24303c11dbacdb987d8556a43f44a51d8e43dea97ca930d472c494257b6bd26c',1.79890843595602250093e+09,'0.2.0','{"version":"0.2.0","supports":["cohort","cohort.*","cohort.*.levels","cohort.*.max","cohort.*.min","cohort.*.not_levels","cohort.*.present","covey-model.clusters","covey-model.clusters.center","covey-model.clusters.center_margin","covey-model.clusters.size","covey-model.clusters.size_margin","covey-model.clusters.stability","covey-model.curve","covey-model.curve.k","covey-model.curve.score","covey-model.curve.unexplained","covey-model.description","covey-model.description.columns","covey-model.description.columns.clusters","covey-model.description.columns.clusters.histogram","covey-model.description.columns.clusters.mean","covey-model.description.columns.clusters.mean.high","covey-model.description.columns.clusters.mean.low","covey-model.description.columns.clusters.mean.value","covey-model.description.columns.clusters.missing","covey-model.description.columns.clusters.quartiles","covey-model.description.columns.clusters.shares","covey-model.description.columns.clusters.shares.high","covey-model.description.columns.clusters.shares.low","covey-model.description.columns.clusters.shares.value","covey-model.description.columns.edges","covey-model.description.columns.name","covey-model.description.distances","covey-model.description.map","covey-model.description.map.axes","covey-model.description.map.cells","covey-model.description.map.centers","covey-model.description.map.n_bins","covey-model.description.shares","covey-model.description.shares.high","covey-model.description.shares.low","covey-model.description.shares.value","covey-model.description.site_shares","covey-model.description.site_shares.*","covey-model.features","covey-model.format","covey-model.format=covey-model","covey-model.made_by","covey-model.noise","covey-model.noise=none","covey-model.noise=own","covey-model.noise=shared","covey-model.notes","covey-model.rule","covey-model.rule(kind=centers)","covey-model.rule(kind=centers).coordinates","covey-model.rule(kind=centers).coordinates.column","covey-model.rule(kind=centers).coordinates.fill","covey-model.rule(kind=centers).coordinates.high","covey-model.rule(kind=centers).coordinates.low","covey-model.rule(kind=centers).coordinates.scale","covey-model.rule(kind=centers).kind","covey-model.rule(kind=centers).kind=centers","covey-model.rule(kind=centers).penalties","covey-model.rule(kind=centers).points","covey-model.rule(kind=fingerprints)","covey-model.rule(kind=fingerprints).clusters","covey-model.rule(kind=fingerprints).columns","covey-model.rule(kind=fingerprints).columns.exponent","covey-model.rule(kind=fingerprints).columns.feature","covey-model.rule(kind=fingerprints).columns.first","covey-model.rule(kind=fingerprints).columns.runs","covey-model.rule(kind=fingerprints).depth","covey-model.rule(kind=fingerprints).fingerprints","covey-model.rule(kind=fingerprints).kind","covey-model.rule(kind=fingerprints).kind=fingerprints","covey-model.rule(kind=fingerprints).tolerance","covey-model.rule(kind=modes)","covey-model.rule(kind=modes).cells","covey-model.rule(kind=modes).cells.cluster","covey-model.rule(kind=modes).cells.leaf","covey-model.rule(kind=modes).cells.point","covey-model.rule(kind=modes).coordinates","covey-model.rule(kind=modes).coordinates.column","covey-model.rule(kind=modes).coordinates.fill","covey-model.rule(kind=modes).coordinates.high","covey-model.rule(kind=modes).coordinates.low","covey-model.rule(kind=modes).coordinates.scale","covey-model.rule(kind=modes).cuts","covey-model.rule(kind=modes).cuts.column","covey-model.rule(kind=modes).cuts.failed","covey-model.rule(kind=modes).cuts.passed","covey-model.rule(kind=modes).cuts.threshold","covey-model.rule(kind=modes).kind","covey-model.rule(kind=modes).kind=modes","covey-model.scale","covey-model.sites","covey-model.structured","covey-model.study","covey-model.unclustered","covey-model.units","covey-model.units.*","covey-model.units.*=person","covey-model.units.*=row","covey-model.validation","covey-model.validation.frozen_distances","covey-model.validation.frozen_shares","covey-model.validation.population_shift","covey-model.validation.shift_margins","covey-model.validation.shifts","covey-model.version","dataset","describe","describe.*","describe.*.levels","describe.*.missing","describe.*.range","describe.*.transform","describe.*.transform=log","describe.*.transform=log1p","describe.*.weight","features","features.*","features.*.levels","features.*.missing","features.*.range","features.*.transform","features.*.transform=log","features.*.transform=log1p","features.*.weight","federation","federation.approval_timeout","federation.min_sites","federation.round_timeout","federation.sites","method","method(name=index)","method(name=index).depth","method(name=index).min_cluster_size","method(name=index).min_density","method(name=index).name","method(name=index).name=index","method(name=index).tolerance","method(name=modes)","method(name=modes).k","method(name=modes).name","method(name=modes).name=modes","method(name=plsh)","method(name=plsh).bicriteria","method(name=plsh).hash_dims","method(name=plsh).hashes","method(name=plsh).k","method(name=plsh).lloyd_rounds","method(name=plsh).max_cluster_share","method(name=plsh).name","method(name=plsh).name=plsh","method(name=plsh).projection_dims","method(name=plsh).representatives","method(name=plsh).representatives=means","method(name=plsh).representatives=rows","method(name=plsh).rows_per_bucket","method(name=plsh).runs","method(name=plsh).width","method(name=validate)","method(name=validate).model","method(name=validate).name","method(name=validate).name=validate","missing_values","missing_values=drop","missing_values=mean","missing_values=skip","name","privacy","privacy.delta","privacy.epsilon","privacy.level","privacy.level=exact","privacy.level=private","privacy.min_count","privacy.rows_per_person","query=all","query=buckets","query=count","query=densities","query=distances","query=fingerprint_list","query=fingerprint_slots","query=histograms","query=magnitudes","query=margins","query=moments","query=nearest","query=offsets","query=primary_counts","query=regions","query=sampled_rows","query=site_counts","report","report.share","report.site_shares","result_format=1","result_format=2","result_format=3","scale","scale=none","scale=standard","seed"],"datasets":{"default":{"columns":["x0","x1"],"also_accepted":[],"complete":true}}}','2992c516852aad4cb7e50a7ea1e53263fa1f31d60f507e18593d5a57c863e53f');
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
INSERT INTO "studies" VALUES('d73eb5c925ba723b','study','analyst',1.79890841868624782565e+09,'{"id":"d73eb5c925ba723b","analyst":"analyst","sites":["north"],"study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"plsh","k":2,"max_cluster_share":null,"representatives":"means","rows_per_bucket":2,"hashes":3,"hash_dims":2,"width":null,"runs":null,"lloyd_rounds":null,"projection_dims":null,"bicriteria":false},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0},"x1":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{},"cohort":{},"report":{"share":null,"site_shares":false}}}','finished','finished',1.0,1.79890903554207968713e+09,1,28,980000,0,NULL,'{"format":"covey-model","version":3,"made_by":"0.2.0","study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"plsh","k":2,"max_cluster_share":null,"representatives":"means","rows_per_bucket":2,"hashes":3,"hash_dims":2,"width":null,"runs":null,"lloyd_rounds":null,"projection_dims":null,"bicriteria":false},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0},"x1":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{},"cohort":{},"report":{"share":null,"site_shares":false}},"sites":["north"],"units":{"north":"person"},"noise":"own","notes":[],"features":["x0","x1"],"clusters":[{"size":896,"size_margin":34.4,"center":[0.005887290026459713,-0.035671818561069824],"center_margin":[0.19431200061722242,0.1823525129039122],"stability":1.0},{"size":576,"size_margin":34.4,"center":[8.982301520591225,8.976912854018565],"center_margin":[0.16767476113665225,0.15735473849638204],"stability":1.0}],"unclustered":null,"structured":true,"curve":[],"scale":[0.2222,0.2368],"rule":{"kind":"centers","coordinates":[{"column":0,"low":-64.0,"high":64.0,"fill":3.518397206334411,"scale":0.2222173751975318},{"column":1,"low":-64.0,"high":64.0,"fill":3.4909917489700915,"scale":0.23679137763949054}],"points":[[-0.780540733957255,-0.8350835246267042],[1.214174475044619,1.2990188160859844]],"penalties":null},"description":{"shares":[{"value":0.6065,"low":0.5619,"high":0.6505},{"value":0.3935,"low":0.3495,"high":0.4381}],"distances":[0.29,null],"columns":[{"name":"x0","edges":[-2.0,0.0,2.0,4.0,6.0,8.0,10.0,12.0],"clusters":[{"missing":0.0,"quartiles":[-1.071,-0.0367,1.033],"mean":null,"shares":[],"histogram":[440,430,0,0,0,0,0]},{"missing":0.0,"quartiles":[8.429,9.065,9.702],"mean":null,"shares":[],"histogram":[0,0,0,0,90,410,80]}]},{"name":"x1","edges":[-2.0,0.0,2.0,4.0,6.0,8.0,10.0,12.0],"clusters":[{"missing":0.0,"quartiles":[-1.037,-0.04863,1.108],"mean":null,"shares":[],"histogram":[470,400,40,0,0,0,0]},{"missing":0.0,"quartiles":[8.152,8.903,9.654],"mean":null,"shares":[],"histogram":[0,0,0,0,110,380,110]}]}],"map":{"n_bins":6,"axes":[[0.6828,0.7306],[0.7306,-0.6828]],"centers":[[0.96,3.0],[5.04,3.0]],"cells":[[0,0,2,260],[0,0,3,240],[0,1,2,200],[0,1,3,200],[1,1,4,50],[1,4,1,50],[1,4,2,130],[1,4,3,130],[1,5,2,140],[1,5,3,140]]},"site_shares":{}},"validation":null}',0);
CREATE INDEX ix_studies_state ON studies (state);
CREATE INDEX ix_participants_site_done ON participants (site, done);
COMMIT;
