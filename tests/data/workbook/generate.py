"""Writes cells.xlsx, a workbook of 12 cells × 4 genes, beside this script. It requires openpyxl."""

from pathlib import Path

from openpyxl import Workbook

workbook = Workbook()
workbook.active.append(["cell", "cell_type", "Actb", "Cd3e", "Lyz2", "Nkg7"])
for row in range(12):
    workbook.active.append([f"cell{row}", "BT"[row % 2], *((row + 3) * (gene + 2) % 11 for gene in range(4))])
workbook.save(Path(__file__).with_name("cells.xlsx"))
