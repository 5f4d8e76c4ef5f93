"""The Bias page: the audit of the shift between the task's sources and its target."""

from dabias_core.jobs.client import ResultClient
from dabias_core.ui.audit import draw_audit
from dabias_core.ui.captions import draw_page_heading
from dabias_core.ui.session import load_page_session
from dabias_core.ui.waiting import load_or_wait

session = load_page_session()
draw_page_heading("Bias", "How different are the domains, in what way, and what does it cost?")
client = ResultClient(session.store)
if audit := load_or_wait(session.store, lambda: client.get_audit(session.task)):
    draw_audit(session, audit)
