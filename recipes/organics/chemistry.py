"""Random organic molecules of H, C, N, O, F, S and Cl, chosen to cover many bonding environments.

A molecule grows from a ring or a chain, by replacing hydrogens with groups or with other rings.
Of several such candidates, the one whose atoms have the least-seen surroundings is kept.
"""

import math
from collections import Counter
from functools import cache
from pathlib import Path

from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator

# Each table maps a relative weight to SMILES strings. A group is attached by its first atom.
RINGS = {
    40: "c1ccccc1",
    8: "c1ccncc1 C1CCCCC1 C1CCNCC1",
    4: """c1cncnc1 c1ccsc1 c1ccoc1 c1cc[nH]c1 c1c[nH]cn1 c1cn[nH]c1 c1cscn1 C1CCCC1 C1CCNC1 C1CCOC1
        C1CCOCC1 C1CC1 C1CNCCN1 C1=CCCCC1""",
    2: """c1cnccn1 c1ccnnc1 c1ncncn1 c1cocn1 c1cnoc1 c1cnsc1 c1nc[nH]n1 c1c[nH]nn1 c1nnn[nH]1
        c1nncs1 c1nnco1 c1ncon1 C1COCCN1 C1CCC1 C1CO1 O=C1CCCN1 O=C1CCCO1 O=C1CCCC1 O=C1CCCCC1
        O=c1cccc[nH]1 O=c1cc[nH]c(=O)[nH]1 O=c1ccnc[nH]1 c1ccc2[nH]ccc2c1 c1ccc2ccccc2c1
        c1ccc2ncccc2c1 c1ccc2[nH]cnc2c1 c1ncc2[nH]cnc2n1 C1=CCCC1""",
    1: """c1cnncn1 c1cnsn1 c1cnon1 c1ncsn1 C1CN1 C1CS1 C1COC1 C1CNC1 C1CSC1 C1=CC1 C1=CCC1 O=C1CCN1
        O=C1CCO1 O=C1CCC1 C1CCSC1 C1COCO1 C1COCCO1 C1COCOC1 C1CSCN1 C1CSSC1 C1CSCCN1 C1CCSCC1
        C1=NCCN1 C1=NCCO1 C1=NCCS1 C1=NNCC1 C1=NOCC1 C1=COCC1 C1=CCOC1 C1=CCC=C1 C1=CCCC=C1
        C1=CNC=CC1 C1=CCNCC1 C1CCCCCC1 C1CCCNCC1 C1=CC=CCC=C1 C1CCCCCCC1 O=C1NCCO1 O=C1NCCN1
        O=C1OCCO1 O=C1CCC(=O)N1 O=C1C=CC(=O)N1 O=C1CCC(=O)O1 O=C1CNC(=O)N1 O=C1CSC(=O)N1
        O=C1CSC(=S)N1 O=C1C=CCO1 O=C1C=CCC1 O=C1C=CCCC1 O=C1CCCCN1 O=C1CCCCO1 O=C1CC=NN1
        O=C1CCCC(=O)N1 O=C1CC(=O)NC(=O)N1 O=C1C=CC(=O)C=C1 O=C1CNC(=O)CN1 O=c1ccocc1 O=c1cccco1
        O=c1cc[nH]cc1 O=c1nccc[nH]1 O=c1cccn[nH]1 O=c1cc[nH][nH]1 O=c1[nH]cco1 O=c1[nH]cc[nH]1
        S=c1[nH]cc[nH]1 S=c1cccc[nH]1 O=S1(=O)CCCC1 O=S1(=O)CCCN1 O=S1CCCC1 [O-][n+]1ccccc1
        C1CC2CCC1C2 C1=CC2CCC1C2 C1CC2CCC1CC2 C1CN2CCC1CC2 C1CC2CC2C1 C1C2CC1C2 C1CC2CC(C1)C2
        C1CC2CCC(C1)N2 C1CCC2CCCC2C1 C1CCC2CCCCC2C1 C1CCC2(C1)CC2 C1CC2(C1)CNC2 C1CCC2OC2C1
        O=C1CC2SCCN12 c1ccc2cnccc2c1 c1ccc2ncncc2c1 c1ccc2nccnc2c1 c1ccc2occc2c1 c1ccc2sccc2c1
        c1ccc2scnc2c1 c1ccc2ocnc2c1 c1ccc2[nH]ncc2c1 c1ccc2oncc2c1 c1ccc2[nH]nnc2c1 c1ccn2ccnc2c1
        c1cnc2[nH]ccc2c1 c1cnc2ccnn2c1 c1cc2sccc2s1 c1cn2ccsc2n1 c1cnc2ncncc2n1 c1ccc2CCCc2c1
        c1ccc2OCOc2c1 c1ccc2NCCc2c1 c1ccc2CNCCc2c1 c1ccc2OCCCc2c1 O=C1Cc2ccccc2N1 O=C1NCc2ccccc12
        O=C1NC(=O)c2ccccc12 O=c1ccoc2ccccc12 O=c1cc[nH]c2ccccc12 O=c1[nH]cnc2[nH]cnc12
        O=c1[nH]c(=O)c2[nH]cnc2[nH]1 c1ccc2c(c1)[nH]c1ccccc12 c1ccc2cc3ccccc3cc2c1
        c1ccc2c(c1)ccc1ccccc12 c1ccc2c(c1)Nc1ccccc1S2 c1ccc2cccc2cc1""",
}
CHAINS = {
    8: "C CC CCC CCCC",
    3: "CCCCC CC(C)C CCCCCC C=C CC=C CC=O CC(C)=O CNC COC CC(=O)NC CC(=O)OC",
    1: """C=CC=C C=CC=CC=C C#C C=C=C C=CC#C C=CC=O C=O C=N CN=NC CSC CSSC COOC N NN NO NC=O NC(N)=O
        NC(N)=S NC(N)=N O=CC=O O=CCC=O NCC(=O)O OCCO OCC(O)CO CS(C)=O CS(C)(=O)=O NS(N)(=O)=O
        C=NN C=NO CC(=O)OC(C)=O CC(=O)NC(C)=O CCCCCCCC""",
}
GROUPS = {
    30: "C",
    12: "O",
    8: "F Cl N OC",
    4: "CC C(=O)O C(N)=O C(C)=O NC(C)=O C#N C(F)(F)F NC N(C)C CO C(=O)OC [N+](=O)[O-] S(N)(=O)=O",
    2: """C(C)C C(C)(C)C CCC C=C C#C C=O CN CCN CCO OCC OC(C)=O C(=O)NC NC=O S SC S(C)=O S(C)(=O)=O
        NS(C)(=O)=O NC(N)=O CC(=O)O CCl""",
    1: """CF C(F)F OC(F)F OC(F)(F)F C(Cl)Cl C(Cl)(Cl)Cl CS CC#N C=CC=O C=CC(=O)O C=CC#N C=NO C=NC
        C=NN C(N)=N NC(N)=N N=C(N)N C(N)=S NC(N)=S C(C)=S C(=O)NO C(=O)NN C(=O)N(C)C C(=O)SC
        C(=O)Cl C(=O)F OC(N)=O NC(=O)OC OC(=O)OC OC=O NN NO ON OO SSC SC#N N=C=O N=C=S N=[N+]=[N-]
        N=NC N=O O[N+](=O)[O-] NC#N S(=O)(=O)O S(=O)(=O)OC OS(C)(=O)=O OS(N)(=O)=O S(=O)(=O)NC
        S(=O)(=O)F S(=O)(=O)Cl S(=O)(=O)NC=O SC(F)(F)F C(N)C(=O)O""",
}
DOUBLY_BOUND = {6: "O", 2: "C", 1: "N S NO"}  # each replaces both hydrogens of a CH2
LINKS = {6: "-", 2: "C C(=O)N NC(=O) O N", 1: "CC C(=O) S S(=O)(=O) S(=O)(=O)N C=C C#C OC N=N C=N"}
# Molecules too small to grow from the tables. They are also the partners in pairs.
SMALLEST = {
    12: "O",
    3: "CO N NC=O OC=O",
    1: """C F Cl S C=O C=C C#C C#N CC#N O=C=O S=C=S O=C=S O=S=O N#N [H][H] OO NN NO CN CS CF CCl
        ClCCl ClC(Cl)Cl FC(F)F CC(C)=O COC CS(C)=O c1ccccc1 c1ccncc1 [C-]#[O+] [N-]=[N+]=O""",
}
_HEAVY_ATOMS = {3: 2, 4: 4, 5: 8, 6: 13, 7: 19, 8: 22, 9: 20, 10: 5, 11: 3, 12: 2, 13: 1, 14: 1}
_CANDIDATES = 3  # more would favour exotic molecules over ordinary ones
_UNSTABLE = [
    Chem.MolFromSmarts(pattern)
    for pattern in (
        "[#7,#8,SX2][F,Cl]",
        "[CX4]([OH,NH2,SH])[F,Cl]",
        "[CX4]([!#6;!F;!Cl])([!#6;!F;!Cl])[!#6]",
        "C#C[#7,#8]",
        "[O,SX2;!R]-[O,SX2,NX3;!R]-[O,SX2,NX3]",
        "[r3,r4,r5,r6;$(*(=*)=*);#6]",
    )
]
_ENVIRONMENTS = rdFingerprintGenerator.GetMorganGenerator(radius=2)


def held_out():
    """The test molecules' SMILES strings, by name. None of them is ever grown."""
    rows = Path(__file__).with_name("held_out.smi").read_text().splitlines()
    return {name: smiles for smiles, name in map(str.split, rows)}


def molecules(rng):
    """An endless sequence of distinct SMILES strings."""
    taken, seen = {Chem.CanonSmiles(smiles) for smiles in held_out().values()}, Counter()
    while True:
        size = rng.choices(list(_HEAVY_ATOMS), list(_HEAVY_ATOMS.values()))[0]
        grown = {Chem.MolToSmiles(each): each for each in _candidates(size, rng)}
        fresh = {
            smiles: _ENVIRONMENTS.GetSparseCountFingerprint(molecule).GetNonzeroElements()
            for smiles, molecule in grown.items()
            if smiles not in taken
        }
        if fresh:
            best = max(fresh, key=lambda name: sum(1 / math.sqrt(1 + seen[k]) for k in fresh[name]))
            taken.add(best)
            seen.update(fresh[best].keys())
            yield best


def draw(table, rng):
    """One SMILES string from a table of weights."""
    entries = [(smiles, weight) for weight, row in table.items() for smiles in row.split()]
    return rng.choices(*zip(*entries, strict=True))[0]


def _candidates(size, rng):
    found = []
    while len(found) < _CANDIDATES:
        molecule = _parsed(draw(RINGS if rng.random() < 0.75 else CHAINS, rng))
        while molecule and molecule.GetNumAtoms() < size:
            molecule = _grown(molecule, size - molecule.GetNumAtoms(), rng)
        fits = molecule and molecule.GetNumAtoms() == size
        if fits and not any(map(molecule.HasSubstructMatch, _UNSTABLE)):
            found.append(molecule)
    return found


def _grown(molecule, room, rng):
    """``molecule`` with one more group or ring, or None if the random choice is impossible."""
    choice = rng.random()
    if choice < 0.06:
        return _joined(molecule, _parsed(draw(DOUBLY_BOUND, rng)), rng, order=2)
    if choice < 0.5 and room >= 5:
        ring, link = draw(RINGS, rng), draw(LINKS, rng).strip("-")
        ring = Chem.MolToSmiles(_parsed(ring), rootedAtAtom=_site(_parsed(ring), 1, rng))
        return _joined(molecule, _parsed(link + ring.replace("[nH]", "n", ring[:4] == "[nH]")), rng)
    return _joined(molecule, _parsed(draw(GROUPS, rng)), rng)


def _joined(molecule, group, rng, order=1):
    if group is None or (site := _site(molecule, order, rng)) < 0:
        return None
    ends = molecule.GetAtomWithIdx(site), group.GetAtomWithIdx(0)
    if all(atom.GetSymbol() != "C" for atom in ends) and rng.random() < 0.9:
        return None  # bonds between heteroatoms come mostly from the tables
    joined = Chem.RWMol(Chem.CombineMols(molecule, group))
    joined.AddBond(site, molecule.GetNumAtoms(), Chem.BondType.values[order])
    joined.GetAtomWithIdx(site).SetNumExplicitHs(0)
    with rdBase.BlockLogs():
        if Chem.SanitizeMol(joined, catchErrors=True):
            return None
    return _parsed(Chem.MolToSmiles(joined))


def _site(molecule, hydrogens, rng):
    """A random atom with at least this many hydrogens, or -1."""
    sites = [atom.GetIdx() for atom in molecule.GetAtoms() if atom.GetTotalNumHs() >= hydrogens]
    return rng.choice(sites) if sites else -1


@cache
def _parsed(smiles):
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(smiles)
