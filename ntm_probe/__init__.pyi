from .errors import ProbeError as ProbeError
from .engines.run import run as run
from .models.controller import Controller as Controller
from .models.ntm import NTM as NTM
from .tasks import get_task as get_task
from .tasks.episodes import Episodes as Episodes
from .tasks.episodes import Phase as Phase
from .tasks.task import Task as Task
