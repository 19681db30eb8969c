PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE audit (
            number INTEGER PRIMARY KEY, time TEXT NOT NULL, study TEXT, event TEXT NOT NULL, detail TEXT NOT NULL,
            rho TEXT NOT NULL, total_rho TEXT NOT NULL, bytes INTEGER NOT NULL, sha256 TEXT, chain TEXT NOT NULL);
INSERT INTO "audit" VALUES(1,'2027-01-02T14:43:07+00:00','44546937dc3e2149','reading','for an approval by policy','11831643/6710886400','11831643/6710886400',0,NULL,'08728dfd5f74fd54234298ce2fb429be218861c82e446f4c956734f0518d944f');
INSERT INTO "audit" VALUES(2,'2027-01-02T14:43:07+00:00','44546937dc3e2149','approved','study from analyst, by policy; per person; hash 46043c508af4af586dd4caefef37ccabbe0ce324b89df1d15c42cfcc0cc82b4a','0','11831643/6710886400',0,NULL,'dbb9b7d06cc28be89d1cfe32d2426bd9cc63e0d86b77f9930c21b34d7c037610');
INSERT INTO "audit" VALUES(3,'2027-01-02T14:43:07+00:00','44546937dc3e2149','sent','attempt 1, round 1, 1 site(s): 1 number(s): the number of rows over all rows; own noise','579750507/671088640000','1762914807/671088640000',8,'9c1c1e6efece300394f3ee65c53f11a15bd77e14fe3966c786c443d23fdefa25','378427a4f9a9f43d18fd6c2d688549c756a0a68a9cdcdb058b22cb456ac05f75');
INSERT INTO "audit" VALUES(4,'2027-01-02T14:43:07+00:00','44546937dc3e2149','sent','attempt 1, round 2, 1 site(s): 516 number(s): histograms of orders of magnitude over all rows; own noise','579750507/134217728000','2330833671/335544320000',4128,'82b1ae512ade8c0f2e9da6dcfb4ea1e8bdc7c6750e14866dbc0dee389a496cc4','ff71600c53cefd358bfa74cfa107e9882c8566585bc80cab12ffefa662425568');
INSERT INTO "audit" VALUES(5,'2027-01-02T14:43:07+00:00','44546937dc3e2149','sent','attempt 1, round 3, 1 site(s): 34 number(s): histograms of columns over all rows; own noise','579750507/335544320000','1455292089/167772160000',272,'ace7036ffb4f9ac152e7105dd57c8167fcec123f8a2c59cb320628473bd35398','a82abc1b461ac1face5bf03487fac115741b7c8c7886be4d93c8bb4988f520fe');
INSERT INTO "audit" VALUES(6,'2027-01-02T14:43:07+00:00','44546937dc3e2149','sent','attempt 1, round 4, 1 site(s): 130 number(s): histograms of columns over all rows; own noise','120008354949/3355443200000','149114196729/3355443200000',1040,'b3800469ff73b81ba261c478ef5fef59f2f8c1ac21ee9db50260fd1ecf24a070','00f607229583dc9dac8156a19f941ca4394d4c3992c274db4d13ac0d424b36ce');
INSERT INTO "audit" VALUES(7,'2027-01-02T14:43:07+00:00','44546937dc3e2149','sent','attempt 1, round 5, 1 site(s): 4 number(s): the number of rows per hashed fingerprint; own noise','2053464464151/134217728000000','8018032333311/134217728000000',32,'d19018b99db1350264b8049ad9a9dfb263b7ce609c3c3d4019ae16ca57de38e6','8c5f46f511debbdb44f2aff8b2bc03c0ee96df5337ed1ad0606bdda12c46eea1');
INSERT INTO "audit" VALUES(8,'2027-01-02T14:43:07+00:00','44546937dc3e2149','sent','attempt 1, round 6, 1 site(s): 21 number(s): the number of rows per listed fingerprint; sums for means and variances per listed fingerprint; own noise','1906799417523/67108864000000','11831631168357/134217728000000',168,'afd43d2de25b89a379d6ddf76ac49d6c1cb8cb59f08a592592a3ac0a5253a0e3','5d6b95928474b311cb4aa75515a10d3034ed6223432167a69d81ba6a9b480886');
INSERT INTO "audit" VALUES(9,'2027-01-02T14:43:07+00:00','44546937dc3e2149','closed','','0','11831631168357/134217728000000',0,NULL,'c9b50f0b19affe71c06eaa8d24606a5285d5e7228e036da0dfde90db1fe57887');
CREATE TABLE charges (study TEXT UNIQUE, dataset TEXT, source TEXT, rho TEXT NOT NULL, population TEXT, held INTEGER NOT NULL DEFAULT 1);
CREATE TABLE faulty_datasets (name TEXT PRIMARY KEY);
CREATE TABLE halts (cause TEXT NOT NULL);
CREATE TABLE looks (
            study TEXT, step TEXT, digest TEXT NOT NULL, tries INTEGER NOT NULL, PRIMARY KEY (study, step));
CREATE TABLE pins (site TEXT PRIMARY KEY, identity_key TEXT NOT NULL UNIQUE);
CREATE TABLE studies (
            id TEXT PRIMARY KEY, dataset TEXT NOT NULL, source TEXT, proposal TEXT NOT NULL,
            rho TEXT NOT NULL, spent INTEGER NOT NULL DEFAULT 0, open INTEGER NOT NULL DEFAULT 1,
            attempt INTEGER NOT NULL DEFAULT 0, mask_secret BLOB, roster_digest TEXT,
            round INTEGER NOT NULL DEFAULT 0, request_digest TEXT, answer BLOB, population TEXT, unit TEXT, shared_noise INTEGER NOT NULL DEFAULT 0);
INSERT INTO "studies" VALUES('44546937dc3e2149','default','/data/a.csv','{"id":"44546937dc3e2149","analyst":"analyst","sites":["north"],"study":{"name":"study","dataset":"default","seed":0,"scale":"standard","missing_values":"skip","method":{"name":"index","depth":null,"min_density":null,"min_cluster_size":null,"tolerance":null},"privacy":{"level":"private","epsilon":2.0,"delta":1e-6,"min_count":10,"rows_per_person":1},"federation":{"sites":null,"min_sites":null,"approval_timeout":604800.0,"round_timeout":600.0},"features":{"x0":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0},"x1":{"range":null,"levels":null,"missing":[],"transform":null,"weight":1.0}},"describe":{},"cohort":{},"report":{"share":0.0,"site_shares":false}}}','11831643/134217728',999999,0,1,NULL,'296c31dd102caf62a143ab8d2b1a4b08c78c5d956217f9cb25f73712d909b221',6,'edf0cd4695536560b594426953b0e90add17cac4c71eee371408d41658739a05',NULL,'adults','person',0);
COMMIT;
