"""Where pickles from 0.1.0 look for this class."""

from ._linkage.audit import AuditReport as AuditReport
