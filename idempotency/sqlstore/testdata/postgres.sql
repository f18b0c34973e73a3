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
    revision text NOT NULL
);
CREATE TABLE public.mcpretry_schema (
    version integer NOT NULL
);
INSERT INTO public.mcpretry_operations VALUES ('mail/pending ''заказ''', 'mail', '7ab49f1fb4f6a3123acc49cc71e71eee879112dbe805009429cfda2907ba822e', '', 'pending', 1798211244601484, 'D6NSNWJLVWNZIOCZRT6REWIDXQ');
INSERT INTO public.mcpretry_operations VALUES ('charge/pending ''заказ''', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', 'b35d8a07-bd2d-4d16-adbe-fc45dca0e3eb', 'pending', 1798211244606145, '7QIKTKJQX24EPXEOH5JZZ2W6SD');
INSERT INTO public.mcpretry_operations VALUES ('mail/done ''заказ''', 'mail', '7ab49f1fb4f6a3123acc49cc71e71eee879112dbe805009429cfda2907ba822e', '', 'done', 1798211244607373, 'JQ7UKGGE3XNOONVVK4DKQQ7MFS');
INSERT INTO public.mcpretry_operations VALUES ('charge/done ''заказ''', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', 'b4b7a45a-5fdf-4585-9fbe-949f2b8da31c', 'done', 1798211244609908, 'QDVG2GFILI53Z6HAHDN6X2QJZN');
INSERT INTO public.mcpretry_operations VALUES ('mail/refused ''заказ''', 'mail', '7ab49f1fb4f6a3123acc49cc71e71eee879112dbe805009429cfda2907ba822e', '', 'refused', 1798211244611966, 'JIZBL6CS5T3V23CCFGS6IQBG67');
INSERT INTO public.mcpretry_operations VALUES ('charge/refused ''заказ''', 'charge', '51f52b6a9ae94452cee7ad0b96eb13afe2567fff60b303722435eab81be0f446', '411f9e23-090a-472e-b0c7-3fe8a22dcef1', 'refused', 1798211244614163, 'ZSQNHJBOM3OD2I7JCOGJ42PIER');
INSERT INTO public.mcpretry_schema VALUES (1);
ALTER TABLE ONLY public.mcpretry_operations
    ADD CONSTRAINT mcpretry_operations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mcpretry_schema
    ADD CONSTRAINT mcpretry_schema_pkey PRIMARY KEY (version);
