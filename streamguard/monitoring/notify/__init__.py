"""`--notify`: tells webhooks, Alertmanager and Apprise's services of alerts, without holding up the stream."""

from streamguard.monitoring.notify.notifier import Notifier
from streamguard.monitoring.notify.receivers import receivers_of

__all__ = ["Notifier", "receivers_of"]
