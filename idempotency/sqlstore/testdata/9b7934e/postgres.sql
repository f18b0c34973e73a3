SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.mcpretry_operations (
    id text NOT NULL COLLATE pg_catalog."C",
    tool text NOT NULL,
    digest text NOT NULL,
    idempotency_key text NOT NULL,
    state text NOT NULL,
    started_us bigint NOT NULL,
    revision text NOT NULL,
    server text DEFAULT ''::text NOT NULL,
    job_id bytea,
    code text DEFAULT ''::text NOT NULL,
    lease_end_us bigint DEFAULT 0 NOT NULL,
    leases text DEFAULT ''::text NOT NULL,
    details_started_us bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.mcpretry_schema (
    version integer NOT NULL
);
INSERT INTO public.mcpretry_operations VALUES ('charge/done', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', '31152ae8-2ca0-4199-8f6e-3952b851d7c6', 'done', 1798588222329626, 'Xf-lQqfz.1lCG1OGW.k1CHLXEq', 'pay', '\x6a6f625f31', '', 0, '', 1798588222329626);
INSERT INTO public.mcpretry_operations VALUES ('charge/lost', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', '337562fa-a0dc-4668-b34b-c8f846cb7209', 'pending', 1798588222344484, 'OSZUOiLz.wNltMSEA.k1CHLXEq', 'pay', '\x', 'connection_lost', 0, '', 1798588222344484);
INSERT INTO public.mcpretry_operations VALUES ('charge/refused', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', '', 'refused', 1798588222364574, 'MdEjyj47.JJB3xHxP.k1CHLXEq', 'pay', '\x', 'invalid_argument', 0, '', 1798588222364574);
INSERT INTO public.mcpretry_operations VALUES ('mail/done', 'mail', '7ab49f1fb4f6a3123acc49cc71e71eee879112dbe805009429cfda2907ba822e', '', 'done', 1798588222374870, 'JTl_n54S.naSMXGk8.k1CHLXEq', 'pay', '\x6a6f625f31', '', 0, '', 1798588222374870);
INSERT INTO public.mcpretry_operations VALUES ('mail/lost', 'mail', '7ab49f1fb4f6a3123acc49cc71e71eee879112dbe805009429cfda2907ba822e', '', 'pending', 1798588222382908, '69fxDnKG.AWRFdT8X.k1CHLXEq', 'pay', '\x', 'connection_lost', 0, '', 1798588222382908);
INSERT INTO public.mcpretry_operations VALUES ('mail/refused', 'mail', '7ab49f1fb4f6a3123acc49cc71e71eee879112dbe805009429cfda2907ba822e', '', 'refused', 1798588222401700, 'kiZVz5fh.3f1Sibjx.k1CHLXEq', 'pay', '\x', 'invalid_argument', 0, '', 1798588222401700);
INSERT INTO public.mcpretry_operations VALUES ('charge/fallback', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', 'c0fbd3ef-5bf8-47a5-b29d-f5a0fee55886', 'pending', 1798588222418638, 'AGNjs13s.p1NhYD1a.zy2XBnNp', 'spare', '\x', 'connection_lost', 0, '', 1798588222418638);
INSERT INTO public.mcpretry_operations VALUES ('charge/job', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', '4852de3f-768d-4608-a659-6f2cc76bc669', 'done', 1798588222451871, 'UpL_QaeU.1UH-NzHF.k1CHLXEq', 'pay', '\x6a6f622d00c3a9', '', 0, '', 1798588222451871);
INSERT INTO public.mcpretry_operations VALUES ('charge/unproven', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', '980775ef-ccbe-4aaa-a58a-683ae6cd8b62', 'refused', 1798588222454023, '6nQKwAO7.h3dUmfkn.k1CHLXEq', 'pay', '\x', 'rate_limited', 0, '', 1798588222454023);
INSERT INTO public.mcpretry_operations VALUES ('charge/resolved', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', 'c7f00149-8a92-4eb7-882e-0751f6014f9c', 'refused', 1798588222460374, 'resolved.Q7vfAynL.k1CHLXEq', 'pay', '\x', 'timeout', 0, '', 1798588222460374);
INSERT INTO public.mcpretry_operations VALUES ('charge/leased', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', 'e9c9c806-27fd-4259-b02e-9664ab69a002', 'pending', 1798588222464807, 'HxmVw3iT.-MLU7Qed.k1CHLXEq', 'pay', '\x', '', 1798588252465548, 'x0vwRn_w:1798588252464807 5E6r597U:1798588252465548', 1798588222464807);
INSERT INTO public.mcpretry_schema VALUES (1);
INSERT INTO public.mcpretry_schema VALUES (2);
ALTER TABLE ONLY public.mcpretry_operations
    ADD CONSTRAINT mcpretry_operations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mcpretry_schema
    ADD CONSTRAINT mcpretry_schema_pkey PRIMARY KEY (version);
