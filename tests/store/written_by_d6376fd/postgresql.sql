-- A dump of the store that Pickup d6376fd wrote for `workspaces_of_the_second_dumps`. Do not edit it.
CREATE TABLE public.pickup_approvals (
    id text NOT NULL,
    tree text NOT NULL,
    workspace text NOT NULL,
    handoff_file text NOT NULL,
    state_id text NOT NULL,
    approved_by text NOT NULL,
    approved_at bigint NOT NULL,
    ended_at bigint,
    ended_as text
);
CREATE TABLE public.pickup_claims (
    id text NOT NULL,
    tree text NOT NULL,
    workspace text NOT NULL,
    fence bigint NOT NULL,
    holder text NOT NULL,
    confirmed_by text,
    state_id text NOT NULL,
    idempotency_key text,
    request_digest text NOT NULL,
    ttl_seconds integer NOT NULL,
    taken_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    ended_at bigint,
    ended_as text,
    handoff text,
    outcome text
);
CREATE TABLE public.pickup_records (
    workspace text NOT NULL,
    handoff text NOT NULL,
    written_ns bigint NOT NULL,
    stored_at bigint NOT NULL,
    state text NOT NULL
);
CREATE TABLE public.pickup_trees (
    tree text NOT NULL,
    fence bigint NOT NULL
);
CREATE TABLE public.pickup_version (
    version_num character varying(32) NOT NULL
);
INSERT INTO public.pickup_approvals VALUES ('bb5a08fee36e62cb238d01a22ec4e644df243194', 'approved', 'approved', '.agent/handoff/latest.md', '6602b9d8b86db3c0e87ab3e18d66cf64', 'lead', 1798678462642, NULL, NULL);
INSERT INTO public.pickup_claims VALUES ('f152d09421e410ed6122b6b0e55a3b25d4e70cd6', 'held', 'held', 1, 'agent-1', 'lead', '6602b9d8b86db3c0e87ab3e18d66cf64', NULL, '8609ba351b7265ab59c85b83873ad6f85a9a87bc128bd49c5c93eb4ba597a8d4', 900, 1798678461660, 1798679361660, 1798678461732, 'released', 'b5c60e6ea38c273c75ce997d5e449085b02793da107a5f0be53db42dfa7c8277', 'failed');
INSERT INTO public.pickup_claims VALUES ('38a050517a3b8db5e2da207bcaaf22a78ff55cc8', 'held', 'held', 2, 'agent-1', 'lead', '6602b9d8b86db3c0e87ab3e18d66cf64', 'held', '8609ba351b7265ab59c85b83873ad6f85a9a87bc128bd49c5c93eb4ba597a8d4', 900, 1798678461878, 1798679361878, NULL, NULL, 'b5c60e6ea38c273c75ce997d5e449085b02793da107a5f0be53db42dfa7c8277', NULL);
INSERT INTO public.pickup_claims VALUES ('281ea98fe36e6febaac16d963fa37338999b7c70', 'failed', 'failed', 1, 'agent-1', 'lead', '6602b9d8b86db3c0e87ab3e18d66cf64', NULL, '5e846595c4d52bddb0177f716df210744fd8ca40bb81249993907cd7caa126d8', 900, 1798678461954, 1798679361954, 1798678461976, 'released', '9b5bdaa2d24491cf420070d296807e50a55839dfa125713bd3e53a80d876b237', 'failed');
INSERT INTO public.pickup_claims VALUES ('419a319a397ddd5f05cf42c629a385fc47b59a32', 'done', 'done', 1, 'agent-1', 'lead', '6602b9d8b86db3c0e87ab3e18d66cf64', NULL, '982c1212fbcbc3a639c040b355406da369d68c2e9c84770917662f3cf0799a55', 900, 1798678462064, 1798679362064, 1798678462086, 'released', 'bb092cd96c70bb50fdddb16f4e36f6a25fd95a197fc4ffc4a3003e739e948873', 'done');
INSERT INTO public.pickup_claims VALUES ('024e72758182ce0a720c74fe2a844dbfd2a932d9', 'approved', 'approved', 1, 'agent-1', 'lead', '6602b9d8b86db3c0e87ab3e18d66cf64', NULL, 'c6cb36bb2986c1151ffbd3bf3307286f39c8828d5ad496dac3a16f84dd2f9004', 900, 1798678462178, 1798679362178, 1798678462203, 'released', 'ebc75243789470cceaa26a83149705a0fc988f83e3165d64442ff07fe8b531f4', 'failed');
INSERT INTO public.pickup_claims VALUES ('c2678186bca27d74bb4b0548332bb9286a4895a1', 'wrote', 'wrote', 1, 'agent-1', 'lead', '6602b9d8b86db3c0e87ab3e18d66cf64', NULL, '6123efe0107f51caefc6ccc8ddb84f64a2a338a8ec08d44ce5f60faa8544b86e', 900, 1798678462318, 1798679362318, 1798678462543, 'released', '940b71a448de6eec9f432eea79ed7cc69ab4b7cbb143fcd911b0eaa8af73ebef', 'failed');
INSERT INTO public.pickup_records VALUES ('approved', 'bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa', 1798678458435464735, 1798678461328, '{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678458435464735,"taken_ns":1798678461315952493,"inferred_commit":null}');
INSERT INTO public.pickup_records VALUES ('held', 'bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa', 1798678458314531950, 1798678461340, '{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678458314531950,"taken_ns":1798678461326552919,"inferred_commit":null}');
INSERT INTO public.pickup_records VALUES ('done', 'bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa', 1798678458413411601, 1798678461472, '{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678458413411601,"taken_ns":1798678461454450902,"inferred_commit":null}');
INSERT INTO public.pickup_records VALUES ('failed', 'bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa', 1798678458346529476, 1798678461623, '{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678458346529476,"taken_ns":1798678461610887627,"inferred_commit":null}');
INSERT INTO public.pickup_records VALUES ('wrote', 'bcff29c8b1563bf9ce7413ed58db84ec6a22cc5421660a27fd8cb470d4e330fa', 1798678458375317171, 1798678461668, '{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678458375317171,"taken_ns":1798678461655959404,"inferred_commit":null}');
INSERT INTO public.pickup_records VALUES ('wrote', 'ee14f6b838270e25ee7fcd38ff07f267bdc53e25bd636d023897c9ba4aaec071', 1798678462354082342, 1798678462417, '{"format":1,"branch":"main","head":"15163067d232a15a21136227862c1e5740880a6b","files":{},"written_ns":1798678462354082342,"taken_ns":1798678462416347500,"inferred_commit":null}');
INSERT INTO public.pickup_trees VALUES ('held', 2);
INSERT INTO public.pickup_trees VALUES ('failed', 1);
INSERT INTO public.pickup_trees VALUES ('done', 1);
INSERT INTO public.pickup_trees VALUES ('approved', 1);
INSERT INTO public.pickup_trees VALUES ('wrote', 1);
INSERT INTO public.pickup_version VALUES ('0003');
ALTER TABLE ONLY public.pickup_approvals
    ADD CONSTRAINT pickup_approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pickup_claims
    ADD CONSTRAINT pickup_claims_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pickup_records
    ADD CONSTRAINT pickup_records_pkey PRIMARY KEY (workspace, handoff);
ALTER TABLE ONLY public.pickup_trees
    ADD CONSTRAINT pickup_trees_pkey PRIMARY KEY (tree);
ALTER TABLE ONLY public.pickup_version
    ADD CONSTRAINT pickup_version_pkc PRIMARY KEY (version_num);
CREATE INDEX pickup_approvals_open ON public.pickup_approvals USING btree (tree) WHERE (ended_at IS NULL);
CREATE INDEX pickup_claims_age ON public.pickup_claims USING btree (taken_at);
CREATE UNIQUE INDEX pickup_claims_fence ON public.pickup_claims USING btree (tree, fence);
CREATE INDEX pickup_claims_handoff ON public.pickup_claims USING btree (tree, handoff, fence);
CREATE UNIQUE INDEX pickup_claims_one_holder ON public.pickup_claims USING btree (tree) WHERE (ended_at IS NULL);
CREATE UNIQUE INDEX pickup_claims_retry ON public.pickup_claims USING btree (tree, idempotency_key);
CREATE INDEX pickup_records_age ON public.pickup_records USING btree (stored_at);
CREATE INDEX pickup_records_handoff ON public.pickup_records USING btree (handoff);
