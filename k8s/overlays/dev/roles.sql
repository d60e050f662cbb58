-- Each service has a role that owns its schemas and sees no others.

\getenv password GATEWAY_PASSWORD
CREATE ROLE gateway LOGIN PASSWORD :'password';
CREATE SCHEMA tenancy AUTHORIZATION gateway;
CREATE SCHEMA activity AUTHORIZATION gateway;

\getenv password ITEM_STATE_PASSWORD
CREATE ROLE item_state LOGIN PASSWORD :'password';
CREATE SCHEMA item_state AUTHORIZATION item_state;

\getenv password TRIGGER_SCHEDULER_PASSWORD
CREATE ROLE trigger_scheduler LOGIN PASSWORD :'password';
CREATE SCHEMA trigger_scheduler AUTHORIZATION trigger_scheduler;

\getenv password QUEUE_MONITOR_PASSWORD
CREATE ROLE queue_monitor LOGIN PASSWORD :'password';
CREATE SCHEMA queue_monitor AUTHORIZATION queue_monitor;

\getenv password JOB_ALLOCATOR_PASSWORD
CREATE ROLE job_allocator LOGIN PASSWORD :'password';
CREATE SCHEMA job_allocator AUTHORIZATION job_allocator;
