"""Write bms.json by running the page's BMS calls. It needs Rscript, with BMS.

PYTHONPATH=tests python -m from_r.make_bms
"""

import json
import subprocess
from pathlib import Path

from from_r import page

SCRIPT = """
library(BMS); set.seed(1)
d <- read.csv(file("stdin"))
X <- cbind(y = d$y, model.matrix(y ~ (a + b + c)^2, d)[, -1])
colnames(X) <- sub(":", "#", colnames(X))
fit <- bms(X, user.int = FALSE, {arguments})
found <- coef(fit, exact = TRUE, order.by.pip = FALSE, include.constant = TRUE)
cat(signif(found[, c("PIP", "Post Mean", "Post SD")], 7))
"""


def figures(arguments, data):
    longer = ", iter = 50000" if "bd.int" in arguments else ""  # so that it meets every model
    command = ["Rscript", "-e", SCRIPT.format(arguments=arguments + longer).strip()]
    printed = subprocess.check_output(command, input=data.to_csv(), text=True).split()
    pip, mean, sd = (printed[first : first + 7] for first in (0, 7, 14))
    found = {"pip": pip[:-1], "mean": mean[:-1], "sd": sd[:-1], "intercept": mean[-1:]}
    return {name: [float(value) for value in values] for name, values in found.items()}


if __name__ == "__main__":
    data = page.run()["d"]
    lines = [f"{json.dumps(own)}: {json.dumps(figures(own, data))}" for own in page.recipes("bms")]
    Path(__file__).with_name("bms.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
