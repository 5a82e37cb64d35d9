-- A dump of the store that Pickup e30021a wrote for two claims on `shop`. Do not edit it.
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
    ended_as text
);
CREATE TABLE public.pickup_trees (
    tree text NOT NULL,
    fence bigint NOT NULL
);
CREATE TABLE public.pickup_version (
    version_num character varying(32) NOT NULL
);
INSERT INTO public.pickup_claims VALUES ('68cd941566e140441392022593bf5369b22a7de7', 'shop', 'shop', 1, 'agent-1', 'on-call', '6c03d18ee076233eef4e22ec79e24736', NULL, '7237ab0e93f770c936ea819ba04fe7eb9f45fa8a97cbca9321b2334be49ea0c3', 900, 1798284696837, 1798285596838, 1798284696848, 'released');
INSERT INTO public.pickup_claims VALUES ('f311c2961cfcbb8b37330430a55b8ceabad36266', 'shop', 'shop', 2, '代理-2', 'on-call', '6c03d18ee076233eef4e22ec79e24736', 'k', '7fa612e7e909ec9b9f4f7809e285edcdcd63afa38591298886a7128d62187d14', 900, 1798284696876, 1798285596876, NULL, NULL);
INSERT INTO public.pickup_trees VALUES ('shop', 2);
INSERT INTO public.pickup_version VALUES ('0001');
ALTER TABLE ONLY public.pickup_claims
    ADD CONSTRAINT pickup_claims_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pickup_trees
    ADD CONSTRAINT pickup_trees_pkey PRIMARY KEY (tree);
ALTER TABLE ONLY public.pickup_version
    ADD CONSTRAINT pickup_version_pkc PRIMARY KEY (version_num);
CREATE UNIQUE INDEX pickup_claims_fence ON public.pickup_claims USING btree (tree, fence);
CREATE UNIQUE INDEX pickup_claims_one_holder ON public.pickup_claims USING btree (tree) WHERE (ended_at IS NULL);
CREATE UNIQUE INDEX pickup_claims_retry ON public.pickup_claims USING btree (tree, idempotency_key);
